"""Checking a sitemap from a file or a URL."""

from collections.abc import Callable
from contextlib import closing, suppress
from functools import cached_property

from crawler.config.options import Options
from crawler.crawling.sources import opener
from crawler.errors import UsageError
from crawler.net.sender import RequestSender
from crawler.sitemaps.check import check_sitemap
from crawler.sitemaps.items import SitemapError
from crawler.sitemaps.problems import Problem, Totals
from crawler.urls.normalise import folder_of, is_url, origin_of, resolve, without_credentials
from crawler.urls.robots import MAX_BYTES, sitemaps_in


def check_source(source: str, options: Options, report: Callable[[Problem], None]) -> Totals:
    url = resolve(source) if is_url(source) else None
    site = origin_of(url) if url else None
    try:
        with closing(RequestSender(options, [source])) as sender:
            fetched = _FetchedFiles(sender, site, url or source)
            return check_sitemap(url or source, fetched.open, report, fetched.coverage)
    except SitemapError as error:
        raise UsageError(f"Cannot read {without_credentials(source)}: {error}.") from None


class _FetchedFiles:
    """A sitemap covers its own folder, or its whole host if robots.txt names it or its index."""

    def __init__(self, sender: RequestSender, site: str | None, first: str) -> None:
        self._first = first
        self._final_urls: dict[str, str] = {}
        self.open = opener(sender, site, self._final_urls)

    def coverage(self, source: str) -> str | None:
        url = self._final_urls.get(source)
        if url is None:
            return None
        root = f"{origin_of(url)}/"
        return root if folder_of(url) == root or self._is_named_by_robots else folder_of(url)

    @cached_property
    def _is_named_by_robots(self) -> bool:
        final_url = self._final_urls[self._first]
        robots_url = f"{origin_of(final_url)}/robots.txt"
        with suppress(SitemapError), self.open(robots_url) as file:
            named = {resolve(written, robots_url) for written in sitemaps_in(file.read(MAX_BYTES))}
            return self._first in named or final_url in named
        return False
