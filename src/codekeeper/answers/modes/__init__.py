"""The ways to read a Document."""
