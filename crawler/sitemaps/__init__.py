"""The sitemap format: entries, their fields and XML, the reader and the checker. Nothing here knows of a crawl."""
