"""This package finds the links between Markdown pages, follows them, and mends them."""
