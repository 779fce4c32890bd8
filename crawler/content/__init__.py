"""What a reader sees of a page: its main part, and the blocks by which it is compared. Every function is pure."""
