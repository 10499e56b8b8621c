"""Finding the lines of a text that match a query."""
