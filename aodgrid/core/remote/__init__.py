"""Files at an address: naming and listing them, reading their bytes, logging in, and trying again."""
