"""The crawl itself: plan a run, claim from the frontier, fetch on a thread pool, record."""
