"""Crawl a website into a sitemap, or write one from data. Only the names in `__all__` are public."""

from crawler.api.public import CrawlResult, crawl, sitemap, write_sitemap
from crawler.errors import CrawlError, CrawlFailed, CrawlPaused, PublishRefused, StateInUse
from crawler.sitemaps.entry import Entry, News, Video
from crawler.version import __version__ as __version__

__all__ = [
    "CrawlError",
    "CrawlFailed",
    "CrawlPaused",
    "CrawlResult",
    "Entry",
    "News",
    "PublishRefused",
    "StateInUse",
    "Video",
    "crawl",
    "sitemap",
    "write_sitemap",
]
