"""Read-only answers from the state file."""
