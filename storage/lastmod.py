"""What a page's lastmod rests on: its snapshot, and how a new answer differs from that. Blocks are given as hashes."""

from enum import StrEnum
from typing import NamedTuple


class BlockHashes(NamedTuple):
    """Blocks of one kind, less those that differ on every request."""

    size: int = 0
    packed: bytes = b""  # their hashes; of very many, a fixed number that `crawler.lastmod.comparison` explains
    unsteady: int = 0  # how many the page had besides
    stamps: tuple[int, ...] = ()  # the shapes of those that differ only in their digits
    has_counts: bool = False  # beside a list's entries; the hashes are of the blocks without them


class DateSource(StrEnum):
    # Declared by the page:
    JSON_LD = "json-ld"
    ARTICLE_META = "article-meta"
    OPEN_GRAPH = "open-graph"
    MICRODATA = "microdata"
    HATOM = "hatom"
    DECLARED = "declared"  # format 1 did not say where
    # Others:
    SITEMAP = "sitemap"
    HEADER = "header"
    OBSERVED = "observed"

    @property
    def is_declared(self) -> bool:
        return self not in (DateSource.SITEMAP, DateSource.HEADER, DateSource.OBSERVED)


class StatedDate(NamedTuple):
    date: str
    source: DateSource


class Snapshot(NamedTuple):
    """The content that a page's lastmod speaks of, which the next answer is compared with."""

    rules: int  # a checksum of all that decides how a page is read
    crawl: int  # the first run of the last crawl that confirmed it
    own: BlockHashes
    listed: BlockHashes  # those in lists of links
    is_list: bool
    digest: int | None = None  # of the whole body, if it has no text
    template_block: int | None = None  # one that had come or gone since the snapshot before
    checksum: int | None = None  # of the answer, if to parse that again would give this snapshot and the stored facts
    declared: StatedDate | None = None  # by that answer


class Lastmod(NamedTuple):
    date: str | None = None
    source: DateSource | None = None
    stated: str | None = None  # the date that the page or its server gave, if that is another
    changed: bool = False  # at the last check
    revision: int = 0  # changes seen so far
    doubted: str | None = None  # a declared date that was the time of the request, and is true only if it stays
    evidence: str | None = None  # of the last change, in words


class NewBlock(NamedTuple):
    hash: int
    quote: str | None = None
    shape: int | None = None  # its hash without its digits, if it has some and no other block shares that


class Difference(NamedTuple):
    """What came and went among the blocks of one kind."""

    came: tuple[NewBlock, ...] = ()
    went: tuple[int, ...] = ()
    replaced_by_noise: int = 0  # so many of those that went, though nothing says which
    noise: tuple[int, ...] = ()  # these differed between two requests
    stamps: tuple[int, ...] = ()  # the shapes of those that did so only in their digits
    clocks: tuple[int, ...] = ()  # the shapes of those that came and may tell the time
    recounted: tuple[int, ...] = ()  # those that came and went because a count in them changed

    @property
    def came_and_went(self) -> list[int]:
        return [*(block.hash for block in self.came), *self.went]

    @property
    def earlier_counts(self) -> dict[int, str | None]:
        """Each block whose count has moved, with the words of the block that took its place."""
        quotes = {block.hash: block.quote for block in self.came}
        earlier = {}
        quote = None
        for block in self.recounted:
            quote = quotes.get(block, quote)
            if block not in quotes:
                earlier[block] = quote
        return earlier


class Differences(NamedTuple):
    own: Difference = Difference()
    listed: Difference = Difference()
    lists_count: bool = False  # as the page's content

    @property
    def counted(self) -> list[Difference]:
        return [self.own, self.listed] if self.lists_count else [self.own]

    @property
    def came_and_went(self) -> set[int]:
        return {*self.own.came_and_went, *self.listed.came_and_went}

    @property
    def suspects(self) -> list[int]:
        """The blocks that make it a change, unless they are the template's."""
        return [block for kind in self.counted for block in kind.came_and_went]

    @property
    def has_noise(self) -> bool:
        """Whether anything but stamps differed between two requests."""
        return any(kind.noise for kind in self.counted)


class PendingChange(NamedTuple):
    """A change that waits for the crawl's end, as only all pages together show what is the template's."""

    differences: Differences
    certain_because: str | None  # if it is a change whatever other pages did
    snapshot: Snapshot
    if_changed: Lastmod
    if_unchanged: Lastmod

    @property
    def may_be_an_edit(self) -> bool:
        return bool(self.certain_because or self.differences.suspects)
