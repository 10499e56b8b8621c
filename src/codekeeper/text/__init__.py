"""Pure functions over text. Nothing here does I/O."""
