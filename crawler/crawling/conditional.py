"""When a 304 may be asked for, and when it may be believed."""

import zlib

from crawler.config.options import Options
from crawler.crawling.history import is_recent_change
from crawler.dates import has_passed, is_in_the_future
from crawler.parse.page import PARSER_VERSION
from storage.records import Outcome, Page, Validators

_DAY = 86_400
_LEAST_DAYS_BETWEEN_FULL_FETCHES = 15
_DAYS_OF_SPREAD = 15


def is_kept_out(page: Page, options: Options) -> bool:
    """By a noindex or a canonical. A 304 need not tell that either is gone, and then the page would be lost."""
    return page.target is not None or (page.facts.noindex is not None and not options.ignore_noindex)


def is_due_in_full(path: str, page: Page, now: float) -> bool:
    """A server can be wrong about a 304 for good. Pages that were fetched together come due on different nights."""
    if has_passed(page.facts.unavailable_after, now):  # it is noindex now, unless the date has moved
        return True
    days = _LEAST_DAYS_BETWEEN_FULL_FETCHES + zlib.crc32(path.encode()) % _DAYS_OF_SPREAD
    fetched_at = page.history.fetched_at
    return now - fetched_at >= days * _DAY or is_in_the_future(fetched_at, now)


def conditional_headers(page: Page) -> dict[str, str]:
    """None at all, if a 304 could not be trusted to mean the same facts."""
    if page.answer.outcome not in (Outcome.PAGE, Outcome.DOCUMENT):
        return {}
    if page.content is None or page.content.parser_version != PARSER_VERSION:
        return {}
    if page.links.mirrored:  # whether it still mirrors depends on another page
        return {}
    if page.lastmod.doubted:  # only the body shows whether that date stays
        return {}
    headers = {}
    if etag := page.validators.etag:
        headers["If-None-Match"] = _with_and_without_gzip(etag)
    # A rollback restores an older Last-Modified, for which many servers answer 304.
    if page.validators.last_modified and not is_recent_change(page.history.changed_at, page):
        headers["If-Modified-Since"] = page.validators.last_modified
    return headers


def _with_and_without_gzip(etag: str) -> str:
    """Apache adds -gzip to the tag of a body that it compresses, and then does not recognise that tag."""
    if not etag.endswith('-gzip"'):
        return etag
    plain = etag.removesuffix('-gzip"') + '"'
    return f"{etag}, {plain}"


def headers_are_unchanged(stored: Validators, now: Validators) -> bool:
    """Whether a 304 leaves the facts that came from headers as they are.

    A missing X-Robots-Tag counts as a change, or a noindex once removed from the server would hide the page for good.
    """
    if now.link_header not in (None, stored.link_header):
        return False
    if now.robots_header is not None:
        return now.robots_header == stored.robots_header
    before = (stored.robots_header or "").lower()
    return not any(word in before for word in ("noindex", "nofollow", "none"))
