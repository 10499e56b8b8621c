"""Changing a text, and comparing and merging two."""
