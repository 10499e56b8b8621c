"""The ways to read a Document, one to a module."""
