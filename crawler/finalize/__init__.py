"""From stored pages to a published sitemap."""
