"""Normalising URLs, and which of them belong to the site."""
