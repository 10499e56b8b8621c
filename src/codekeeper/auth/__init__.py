"""Who is calling: tokens, browser sessions, passwords and OAuth, and how often they may call."""
