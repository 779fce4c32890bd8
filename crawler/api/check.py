"""Checking a sitemap from a file or a URL."""

from collections.abc import Callable
from contextlib import closing

from crawler.config.options import Options
from crawler.crawling.sources import opener
from crawler.errors import UsageError
from crawler.net.sender import RequestSender
from crawler.sitemaps.check import Problem, Totals, check_sitemap
from crawler.sitemaps.reader import SitemapError
from crawler.urls.credentials import without_credentials
from crawler.urls.normalise import is_url, origin_of, resolve


def check_source(source: str, options: Options, report: Callable[[Problem], None]) -> Totals:
    url = resolve(source) if is_url(source) else None
    site = origin_of(url) if url else None
    try:
        with closing(RequestSender(options)) as sender:
            return check_sitemap(url or source, opener(sender, site), report)
    except SitemapError as error:
        raise UsageError(f"Cannot read {without_credentials(source)}: {error}.") from None
