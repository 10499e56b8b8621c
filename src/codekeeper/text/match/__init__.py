"""This package finds the lines of a text that match a query."""
