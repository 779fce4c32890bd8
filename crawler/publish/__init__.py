"""Puts a sitemap in place: the guard, the writer with its sections and parts, and the files."""
