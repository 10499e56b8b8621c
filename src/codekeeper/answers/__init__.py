"""Answers that fit: the budget, paging, and the read modes over one Document."""
