"""This package changes a text, compares two texts, and merges three."""
