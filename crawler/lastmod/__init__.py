"""What changed on a page, whether a reader would call that a change, and the date that follows."""
