"""What a process holds open, and the operations that tools, pages and commands share."""
