"""The SQLite state of a crawl, and scratch databases. All SQL lives here."""
