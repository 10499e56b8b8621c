"""This package holds the pages and their forms, a module to each part of the site."""
