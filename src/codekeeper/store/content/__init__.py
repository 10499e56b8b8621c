"""This package stores what users keep. Each query is bounded by its Reader's owner, or by a record found that way."""
