"""What is wrong with a site and its sitemap: the grades of an audit's entries, the findings, and the conclusion."""
