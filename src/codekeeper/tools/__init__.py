"""This package holds the MCP tools, with a module for each family of them."""
