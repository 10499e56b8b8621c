"""Sync keeps a folder on disk and a folder of the store the same. One engine serves a local store and a server."""
