"""Which stored pages are listed, and with what priority and alternates."""
