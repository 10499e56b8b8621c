"""The pages and their forms, a module to a part of the site."""
