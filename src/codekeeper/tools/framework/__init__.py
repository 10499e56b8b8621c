"""What every tool is made of, and the one path that every call takes."""
