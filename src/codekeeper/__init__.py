"""CodeKeeper: versioned files, notes and git mirrors for agents, over MCP."""
