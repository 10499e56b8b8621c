"""JSON, YAML and TOML: checking their syntax, and changing one value in place."""
