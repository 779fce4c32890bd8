"""What a crawl remembers of the files that it published at one output path."""

import msgspec


class PartRecord(msgspec.Struct, frozen=True):
    name: str  # of its file
    section: str  # empty for the URLs that are in none
    number: int
    first_url: str  # it holds its section's URLs from this one up to the next part's first
    checksum: int
    date: str | None  # in the index


class Layout(msgspec.Struct, frozen=True):
    cut: str = ""  # the options that decide which URLs share a part; a fresh crawl empties this alone
    parts: tuple[PartRecord, ...] = ()  # none, for a single file
    is_always_an_index: bool = False
    written: tuple[str, ...] = ()  # the parts that may be on disk, and are ours to remove
    added: tuple[str, ...] = ()  # the URLs of other tools' files that the index may name
