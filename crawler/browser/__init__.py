"""Rendering pages in Chromium, which has no network of its own: our HTTP client answers its requests."""
