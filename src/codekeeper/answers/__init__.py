"""This package builds answers that fit a byte budget: it measures them, pages them, and reads a Document by mode."""
