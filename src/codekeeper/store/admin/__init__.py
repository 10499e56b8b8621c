"""What an operator looks after: repositories, notifications, usage, backups, checks and purges."""
