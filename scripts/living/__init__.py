"""Models of sites that change each day. Their rates of change are guesses."""
