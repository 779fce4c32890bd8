"""What the readers of each list format give back."""

from enum import StrEnum
from typing import NamedTuple

from crawler.sitemaps.entry import EntryLike


class Skip(StrEnum):
    """Why a row has no place in a sitemap, by its own account."""

    NOT_LISTED = "not listed"
    DEAD = "dead"
    REDIRECT = "redirected"
    UNPUBLISHED = "not published"
    NOT_A_PAGE = "neither a page nor a document"
    NOT_INDEXABLE = "not indexable"
    NO_URL = "without a URL"


class Row(NamedTuple):
    position: str  # such as "line 3" or "item 3"
    entry: EntryLike | Skip  # unchecked
    choice: str | None = None  # how the list was read, if that is not obvious


class BadRow(Exception):
    def __init__(self, position: str, problem: str) -> None:
        super().__init__(f"{position}: {problem}")
