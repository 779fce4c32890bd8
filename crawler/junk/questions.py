"""Requests that put a question to the site. Their answers are not stored as pages."""

from collections.abc import Callable
from typing import NamedTuple

from crawler.parse.page import ParsedPage

_FREE_MISSES = 2
_PAGES_PER_MISS = 100


class Reply(NamedTuple):
    page: ParsedPage | None = None  # if it is HTML with status 200
    redirects_to: str | None = None  # a path on the site


Ask = Callable[[str], Reply | None]  # None if the path may not be fetched, or failed temporarily


class Allowance:
    """For questions that find no junk, so that a clean site hardly pays for them."""

    def __init__(self, count_fetched: Callable[[], int]) -> None:
        self._count_fetched = count_fetched
        self._misses = 0

    @property
    def is_spent(self) -> bool:
        return self._misses >= _FREE_MISSES + self._count_fetched() // _PAGES_PER_MISS

    def note_miss(self) -> None:
        self._misses += 1
