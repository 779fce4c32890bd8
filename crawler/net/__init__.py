"""HTTP: the client, retries, rate limits and the browser. Nothing here parses HTML."""
