"""Entries from the files that people have: text, CSV, JSON, workbooks, feeds and other sitemaps."""
