"""Where the pixels of a product lie: one `Geometry` in each module."""
