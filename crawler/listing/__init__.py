"""Which stored pages are listed, with what priority and alternates, and whether to publish them."""
