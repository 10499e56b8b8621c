"""This package tells who is calling, by token, browser session, password or OAuth, and how often they may call."""
