"""Which stored answers may be used again, and which of those need no request."""

import time
from collections.abc import Mapping
from typing import Any

from crawler.config.options import Effect, Options
from crawler.config.stored import effect_of_change
from crawler.crawling.history import is_recent_change
from crawler.dates import has_passed, is_in_the_future, past_seconds
from storage import crawls
from storage.database import Database
from storage.packing import followed_ids
from storage.records import CookieGate, Crawl, Outcome, Page, Url


def find_option_set(db: Database, options: Mapping[str, Any]) -> int | None:
    """The stored set under which an answer gives the same facts as under `options`."""
    for set_id, stored in crawls.option_sets(db).items():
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


class ReusePolicy:
    def __init__(self, crawl: Crawl, options: Options, option_set: int) -> None:
        self.option_set = option_set
        self.recent_after = int(time.time() - options.recheck_after) if options.recheck_after else None
        self._crawl = crawl
        self._max_bytes = options.max_page_bytes
        self._published_at = past_seconds(crawl.ended_at if crawl.is_audit else crawl.published_at, time.time())
        self._linked_from_start: set[int] = set()

    def usable(self, page: Page | None) -> Page | None:
        return page if page and is_usable(page, self.option_set, self._max_bytes) else None

    def note_page(self, url: Url, page: Page) -> None:
        """Keeps track of what the start pages link to, through redirects."""
        if url.path in self._crawl.start_paths:
            self._linked_from_start |= followed_ids(page)
        elif isinstance(page.target, int) and url.id in self._linked_from_start:
            self._linked_from_start.add(page.target)

    def needs_request(self, url: Url, usable: Page) -> bool:
        if usable.cookie_gate is CookieGate.AWAITS_JAR:
            return True
        if usable.failure:
            return usable.check.run != self._crawl.run
        if usable.check.run >= self._crawl.first_run:  # this crawl has checked it
            return False
        if self.recent_after is None or usable.check.at <= self.recent_after:
            return True
        return url.id in self._linked_from_start or url.path in self._crawl.start_paths or self._is_in_doubt(usable)

    def _is_in_doubt(self, page: Page) -> bool:
        """Whether a recent answer may be that of a bad night, or has expired."""
        if page.lastmod.changed or is_recent_change(page.history.outcome_changed_at, page):
            return True
        if is_in_the_future(page.check.at, time.time()) or has_passed(page.facts.unavailable_after, time.time()):
            return True
        # After a refusal, any answer that no sitemap was published from may be its cause.
        return self._published_at is None or (page.history.changed_at or 0) > self._published_at
