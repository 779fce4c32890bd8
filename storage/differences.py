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

    @property
    def came_and_went(self) -> list[int]:
        return [*(block.hash for block in self.came), *self.went]


class Differences(NamedTuple):
    own: Difference = Difference()
    listed: Difference = Difference()
    lists_count: bool = False  # as the page's content

    @property
    def counted(self) -> list[Difference]:
        return [self.own, self.listed] if self.lists_count else [self.own]

    @property
    def suspects(self) -> list[int]:
        """The blocks that make it a change, unless they are the template's."""
        return [block for kind in self.counted for block in kind.came_and_went]

    @property
    def has_noise(self) -> bool:
        """Other than stamps."""
        return any(kind.noise for kind in self.counted)

    @property
    def tells_of_the_site(self) -> bool:
        """Even what does not count on this page may show what the template or the noise is on another."""
        return any(kind.came_and_went or kind.noise or kind.stamps for kind in (self.own, self.listed))


class PendingChange(NamedTuple):
    """It waits for the crawl's end, as only all pages together show what is the template's."""

    differences: Differences
    certain_because: str | None  # if it is a change whatever other pages did
    snapshot: Snapshot
    if_changed: Lastmod
    if_unchanged: Lastmod

    @property
    def may_be_an_edit(self) -> bool:
        return bool(self.certain_because or self.differences.suspects)
