"""This package checks the syntax of JSON, YAML and TOML, and changes one value of such a file in place."""
