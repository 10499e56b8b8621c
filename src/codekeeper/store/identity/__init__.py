"""This package stores users, and the credentials that stand for them."""
