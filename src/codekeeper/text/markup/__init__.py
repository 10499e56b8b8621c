"""This package finds the headings and sections of Markdown, of reStructuredText, and of a PDF's text."""
