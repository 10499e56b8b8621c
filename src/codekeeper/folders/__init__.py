"""Between folders on disk and the store: import and export."""
