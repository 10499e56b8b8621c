"""This package holds what every tool is made of, and the one path that every call takes."""
