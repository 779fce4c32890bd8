"""Sitemaps as data: entries, writing, reading and checking. Nothing here knows of a crawl."""
