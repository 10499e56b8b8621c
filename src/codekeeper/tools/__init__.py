"""The tools, a module to a family, and the one path that every call takes."""
