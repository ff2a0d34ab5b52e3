"""Relating two records by a mapping that is learnt from their matches, and tested on held-out ones."""
