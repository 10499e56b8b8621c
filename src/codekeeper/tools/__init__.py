"""The tools, a module to a family."""
