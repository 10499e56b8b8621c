"""This package serves MCP over stdio and HTTP. It alone imports the MCP SDK."""
