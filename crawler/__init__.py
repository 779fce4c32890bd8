"""Crawl a website into a sitemap, or write one from data. Only the names in `__all__` are public."""

from typing import TYPE_CHECKING

from crawler.errors import CrawlError, CrawlFailed, CrawlPaused, PublishRefused, StateInUse
from crawler.sitemaps.entry import Entry, News, Video
from crawler.version import __version__ as __version__

if TYPE_CHECKING:
    from crawler.api.public import CrawlResult, crawl, sitemap, write_sitemap
else:

    def __getattr__(name: str) -> object:
        # Loaded on first use, so that the command can take over Ctrl-C before the slow imports begin.
        if name not in __all__:
            raise AttributeError(f"module 'crawler' has no attribute {name!r}")
        from crawler.api import public

        return getattr(public, name)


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
