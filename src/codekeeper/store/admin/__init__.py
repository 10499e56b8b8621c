"""This package stores what an operator looks after: repositories, notifications, usage, backups and purges."""
