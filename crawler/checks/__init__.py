"""Which pages a partial crawl checks, and what each check teaches about the next."""
