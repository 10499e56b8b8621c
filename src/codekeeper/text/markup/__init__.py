"""The headings and sections of Markdown and reStructuredText."""
