"""A mode is one way to read a Document: whole, by lines, by query, by section or by symbol."""
