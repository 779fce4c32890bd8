"""From bytes and headers to facts. Every function is pure, and every value can be pickled."""
