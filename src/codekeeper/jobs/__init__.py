"""This package has a server's background jobs. Every instance runs all of them, so each tolerates the others."""
