"""This package holds pure functions over text. Nothing in it does I/O."""
