"""Files outside the store: folders on disk, and the original CodeKeeper's backup ZIP."""
