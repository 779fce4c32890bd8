"""How an answer differs from a page's snapshot. Blocks are given by their hashes."""

from typing import NamedTuple

from storage.records import Lastmod, Snapshot


class NewBlock(NamedTuple):
    hash: int
    quote: str | None = None
    shape: int | None = None  # its hash without its digits, if it has some and no other block shares that


class Difference(NamedTuple):
    """In the blocks of one kind."""

    came: tuple[NewBlock, ...] = ()
    went: tuple[int, ...] = ()
    replaced_by_noise: int = 0  # so many of those that went, though nothing says which
    noise: tuple[int, ...] = ()  # these differed between two requests
    stamps: tuple[int, ...] = ()  # the shapes of those that did so only in their digits
    clocks: tuple[int, ...] = ()  # the shapes of those that came and may tell the time


class PendingChange(NamedTuple):
    """It waits for the crawl's end, as only all pages together show what is the template's."""

    own: Difference
    listed: Difference
    lists_count: bool  # the page is mostly a list of links, or was
    certain_because: str | None  # if it is a change whatever other pages did
    snapshot: Snapshot
    if_changed: Lastmod
    if_unchanged: Lastmod
