"""The crawl itself: plan a run, claim from the frontier, fetch, and record the answers."""
