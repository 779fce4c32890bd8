"""What the readers of each list format give back."""

from typing import NamedTuple

from crawler.sitemaps.entry import EntryLike


class Row(NamedTuple):
    position: str  # such as "line 3" or "item 3"
    entry: EntryLike | None  # unchecked; None if the row asks not to be listed


class BadRow(Exception):
    def __init__(self, position: str, problem: str) -> None:
        super().__init__(f"{position}: {problem}")
