"""This package deals with files outside the store: folders on disk, and the original CodeKeeper's backup ZIP."""
