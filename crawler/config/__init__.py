"""The options model. Flags, Python keywords, TOML keys and the stored form all come from it."""
