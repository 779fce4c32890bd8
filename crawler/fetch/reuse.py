"""How far a stored answer is trusted: whether it may be used again, needs a request, or needs a body and a parse."""

import zlib
from collections.abc import Mapping
from typing import Any

from crawler.config.options import Effect, Options
from crawler.config.stored import effect_of_change
from crawler.dates import DAY, has_passed, is_in_the_future, is_recent_change
from crawler.parse.page import PARSER_VERSION
from storage.records import CookieGate, Crawl, Outcome, Page, Validators
from storage.state import State

_LEAST_DAYS_BETWEEN_FULL_FETCHES = 15
_DAYS_OF_SPREAD = 15


def find_option_set(state: State, options: Mapping[str, Any]) -> int | None:
    """The stored set under which an answer gives the same facts as under `options`."""
    for set_id, stored in state.option_sets().items():
        if effect_of_change(stored, options) is not Effect.REFETCH:
            return set_id
    return None


def is_usable(page: Page, option_set: int | None, max_bytes: int) -> bool:
    """Whether fetching the same answer under today's options would store the same facts."""
    if option_set is None or page.check.option_set != option_set:
        return False
    if page.answer.outcome is Outcome.TOO_LARGE:
        return page.answer.size >= max_bytes
    return page.answer.size <= max_bytes


def needs_request(usable: Page, crawl: Crawl) -> bool:
    if usable.cookie_gate is CookieGate.AWAITS_JAR:
        return True
    return usable.check.run != crawl.run if usable.failure else usable.check.run < crawl.first_run


def is_kept_out(page: Page, options: Options) -> bool:
    """By a noindex or a canonical. A 304 need not tell that either is gone, and then the page would be lost."""
    return page.target is not None or (page.facts.noindex is not None and not options.ignore_noindex)


def is_due_in_full(path: str, page: Page, now: float) -> bool:
    """A server can be wrong about a 304 for good. Pages that were fetched together come due on different nights."""
    if has_passed(page.facts.unavailable_after, now):  # it is noindex now, unless the date has moved
        return True
    days = _LEAST_DAYS_BETWEEN_FULL_FETCHES + zlib.crc32(path.encode()) % _DAYS_OF_SPREAD
    return now - page.history.fetched_at >= days * DAY


def conditional_headers(page: Page) -> dict[str, str]:
    """None at all, if a 304 could not be trusted to mean the same facts."""
    if page.answer.outcome not in (Outcome.PAGE, Outcome.DOCUMENT) or not _is_read_as_today(page):
        return {}
    headers = {}
    if etag := page.validators.etag:
        # Apache adds -gzip to the tag of a body that it compresses, and then does not recognise that tag.
        plain = etag.replace('-gzip"', '"')
        headers["If-None-Match"] = etag if plain == etag else f"{etag}, {plain}"
    # A rollback restores an older Last-Modified, for which many servers answer 304.
    if page.validators.last_modified and not is_recent_change(page.history.changed_at, page.check.at):
        headers["If-Modified-Since"] = page.validators.last_modified
    return headers


def known_checksum(page: Page, now: float) -> int | None:
    """The checksum of an answer which, if it were parsed now, would give just what is stored."""
    if page.answer.outcome is not Outcome.PAGE or page.snapshot is None or not _is_read_as_today(page):
        return None
    if page.uses_jar or has_passed(page.facts.unavailable_after, now + DAY):  # the request may wait for its turn
        return None
    if is_in_the_future(page.history.fetched_at, now):  # it was parsed by a wrong clock
        return None
    return page.snapshot.checksum


def _is_read_as_today(page: Page) -> bool:
    """Whether the stored facts and links hold for as long as the answer stays the same."""
    if page.content is None or page.content.parser_version != PARSER_VERSION:
        return False
    if page.links.mirrored:  # whether it still mirrors depends on another page
        return False
    return not page.lastmod.doubted  # only the body shows whether that date stays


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
