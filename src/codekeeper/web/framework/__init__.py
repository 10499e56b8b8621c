"""This package holds what every page is made of, and the one path that every request from a browser takes."""
