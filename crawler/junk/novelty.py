"""Whether a page brings anything that the pages like it have not."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

from crawler.urls.forms import Form, pool_of, series_of
from crawler.urls.parameters import is_variant
from crawler.urls.shapes import without_date
from storage.families import Novelty
from storage.packing import unpack_ids
from storage.records import Blocks, Page

MAX_REMEMBERED = 150_000


class Brought(NamedTuple):
    """What a page has to offer."""

    content: frozenset[int]  # its blocks of text, less echoes, and its images and other media
    links: frozenset[str]  # less those that only vary its URL, and with dates masked


def content_of(page: Page) -> frozenset[int]:
    blocks = page.content.blocks if page.content else Blocks()
    text = blocks.text if blocks.without_echoes is None else blocks.without_echoes
    return frozenset(unpack_ids(text + blocks.media))


def outside_links(path: str, links: Iterable[str]) -> frozenset[str]:
    return frozenset(without_date(link) for link in links if not is_variant(link, path))


class Memory:
    """A set that forgets what has not come up for long. That can only make a page look new."""

    def __init__(self, limit: int = MAX_REMEMBERED) -> None:
        self._limit = limit
        self._recent: set[int] = set()
        self._older: set[int] = set()

    def __contains__(self, item: Hashable) -> bool:
        key = hash(item)
        return key in self._recent or key in self._older

    def add(self, items: Iterable[Hashable]) -> bool:
        """Returns whether any is new."""
        unseen = set(map(hash, items)) - self._recent
        is_new = not unseen <= self._older
        self._recent |= unseen
        if len(self._recent) > self._limit:
            self._older = self._recent
            self._recent = set()
        return is_new


class NoveltyJudge:
    def __init__(self) -> None:
        self._seen = Memory()

    def judge(self, path: str, brought: Brought) -> Novelty:
        """And remembers what the page brought."""
        series = series_of(path)
        items = brought.content | brought.links
        is_new_to_pool = self._add(pool_of(path), items)
        is_new_to_series = self._add(series, items)
        is_new_mix = self._add(series, [brought])
        if is_new_to_pool:
            return Novelty.NEW_TO_POOL
        if is_new_to_series:
            return Novelty.NEW_TO_SERIES
        return Novelty.NOTHING if is_new_mix else Novelty.REPEAT

    def has_new_content(self, path: str, content: frozenset[int]) -> bool:
        """A short cut for ordinary pages, whose links then need not be looked at."""
        return self._add(pool_of(path), content)

    def _add(self, form: Form, items: Iterable[Hashable]) -> bool:
        key = hash(form)
        return self._seen.add((key, item) for item in items)
