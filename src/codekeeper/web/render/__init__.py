"""This package turns texts, diffs and notes into HTML."""
