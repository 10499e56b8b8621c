"""MCP over stdio and HTTP. Only this package imports the MCP SDK."""
