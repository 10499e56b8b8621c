"""What a long-running server does in the background. Every instance does all of it, so each job tolerates others."""
