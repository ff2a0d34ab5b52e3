"""One record at the places and on the steps of another. A ``label`` names the record in errors."""
