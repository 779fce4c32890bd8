"""The crawl itself: claim from the frontier, visit on a thread pool, record."""
