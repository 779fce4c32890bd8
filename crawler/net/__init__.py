"""HTTP: the client, the pace and retries. Nothing here parses HTML."""
