"""Texts, diffs and notes as HTML."""
