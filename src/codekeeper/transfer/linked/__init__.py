"""Linked folders, which every process on a data folder keeps in step with the store. `sync` does the carrying."""
