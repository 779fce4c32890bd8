"""From the URLs that an audit is given, pages or sitemaps, to the site and its sitemaps."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from crawler.config.options import Options
from crawler.crawling.robots import download_robots
from crawler.crawling.session import Session
from crawler.crawling.start import ResolvedStart, StoredPage, resolve_start, with_working_scheme
from crawler.errors import CrawlFailed
from crawler.net.client import Response
from crawler.net.sender import RequestSender
from crawler.sitemaps.document import MAX_READ_BYTES
from crawler.urls.normalise import origin_of, split
from crawler.urls.parameters import path_part
from crawler.urls.robots import sitemaps_in

_SITEMAP_ENDINGS = (".xml", ".gz", ".txt", ".rss", ".atom")
_SITEMAP_ROOT = re.compile(rb"<(urlset|sitemapindex)\b")


def resolve_audit_start(
    urls: Sequence[str], options: Options, session: Session, stored_page: StoredPage
) -> ResolvedStart:
    """The first URL decides the site. If that is a sitemap, the site's root is a start page, as far as it works."""
    urls = [with_working_scheme(url, session.sender) for url in urls]
    urls = [f"{origin_of(url)}/" if split(url)[1] == "/robots.txt" else url for url in urls]
    sitemaps = [url for url in urls if _is_sitemap(url, origin_of(urls[0]), session.sender)]
    pages = [url for url in urls if url not in sitemaps]
    starts_with_a_page = urls[0] in pages
    if not starts_with_a_page:
        pages.insert(0, origin_of(urls[0]) + "/")
    start = resolve_start(pages, options, session, stored_page, needs_page=starts_with_a_page)
    return replace(start, sitemaps=sitemaps)


def named_sitemaps(start: ResolvedStart, options: Options, sender: RequestSender) -> list[str]:
    """Those that were given, or else those of robots.txt, as they are written."""
    if start.sitemaps:
        return start.sitemaps
    file = start.robots.file
    if options.ignore_robots:  # which is about its rules, and is also the way past one that fails
        with suppress(CrawlFailed):
            file = download_robots(start.site, sender) or b""
    return sitemaps_in(file)


def _is_sitemap(url: str, site: str, sender: RequestSender) -> bool:
    target = split(url)[1]
    if path_part(target).lower().endswith(_SITEMAP_ENDINGS):
        return True
    return target != "/" and bool(sender.get(url, site, _is_no_page).body)


def _is_no_page(response: Response) -> bool:
    if "html" not in response.headers.get("content-type", "html").lower():
        return True
    start = next(iter(response.chunks(MAX_READ_BYTES)), b"")
    return bool(_SITEMAP_ROOT.search(start[:2000]))  # a script that names no type gets text/html
