"""This package keeps all that is state, in SQL that SQLite and PostgreSQL both run."""
