"""HTTP: the client, retries, rate limits, robots.txt and the browser. Nothing here parses HTML."""
