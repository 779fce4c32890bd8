"""Plain records of what the state file holds."""

import json
import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

# A URL's state is QUEUED, one of VISITED, or the name of the rule that parks it.
QUEUED, LISTABLE, UNLISTED, FAILED = "queued", "listable", "unlisted", "failed"
VISITED = frozenset({LISTABLE, UNLISTED, FAILED})

# A distance is depth * LEVEL + redirect or canonical hops, so that one integer orders both.
LEVEL = 32


class Outcome(StrEnum):
    """What kind of answer a URL gave."""

    PAGE = "page"
    DOCUMENT = "document"
    REDIRECT = "redirect"
    NOT_HTML = "not-html"
    TOO_LARGE = "too-large"
    BLOCKED = "blocked"
    HTTP_ERROR = "http-error"
    NETWORK_ERROR = "network-error"
    NOT_MODIFIED = "not-modified"  # never stored: the earlier answer is kept


FAILURES = frozenset({Outcome.BLOCKED, Outcome.HTTP_ERROR, Outcome.NETWORK_ERROR})


class Validators(NamedTuple):
    """For a conditional request, and the headers that a 304 may change."""

    etag: str | None = None
    last_modified: str | None = None
    robots_header: str | None = None
    link_header: int | None = None  # a checksum


@dataclass(frozen=True)
class Crawl:
    """The crawl as a whole.

    A run is one process's work. A walk is one pass over the link graph from the start pages: a refresh begins one,
    and so does any change to the rules of what may be fetched.
    """

    site: str
    typed: list[str]  # the start URLs as given, less credentials
    options: dict[str, Any]
    secrets: list[str] = field(default_factory=list)  # flags that held credentials, by name
    starts: list[str] = field(default_factory=list)  # paths, with their redirects; empty until the site is found
    roots: list[str] = field(default_factory=list)  # the folders of --no-parent
    robots: str = ""
    run: int = 0
    first_run: int = 0  # the run that began this crawl or refresh
    walk: int = 0  # its start time, in seconds
    walk_rules: int | None = None  # checksum of the rules it goes by; None once it has to be walked again
    live_walk: int = 0  # the last finished walk: URLs not met since are no longer linked
    finished: bool = False
    started_at: str | None = None
    published_at: str | None = None
    published_root: str | None = None  # what the listed paths were published under
    listed: int | None = None  # this and most_inbound are known from finalize until the next fetch
    most_inbound: int | None = None


class Url(NamedTuple):
    id: int
    path: str
    walk: int
    distance: int | None  # None if no followed link leads here
    parent: int | None
    state: str

    @property
    def depth(self) -> int | None:
        return None if self.distance is None else self.distance // LEVEL


class Page(NamedTuple):
    """What a URL last answered. Other URLs of the site appear as ids."""

    outcome: str
    status: int | None
    walk: int  # the last walk that visited it, with or without a request
    run: int  # the last run that asked for it
    reading: int  # checksum of the options that shaped these facts
    checked_at: int
    millis: int
    detail: str | None = None  # the error, the content type or the kind of redirect
    failing_since: int | None = None  # start of an unbroken series of temporary failures
    failure: str | None = None  # the latest of them, while the last good outcome stands in
    noindex: str | None = None  # the tag or header that says so
    target: int | None = None  # of the redirect or canonical
    elsewhere: str | None = None  # the same, when it is off the site
    bad_canonical: str | None = None
    cookie: str | None = None
    script_only: bool = False
    size: int = 0  # of the body; if that was too large, the limit it passed
    digest: int | None = None  # of the whole body
    fingerprint: int | None = None  # of the main content's text
    stated: str | None = None  # the date the page or its server gave, if it is not the lastmod
    lastmod: str | None = None
    lastmod_source: str | None = None
    changed: bool = False  # at the last check
    revision: int = 0  # changes seen so far
    etag: str | None = None
    last_modified: str | None = None
    robots_header: str | None = None
    link_header: int | None = None
    title: str | None = None
    links: bytes = b""
    nofollow: bytes = b""
    mirrored: bytes = b""  # relative links of a page that repeats one above it
    alternates: str | None = None
    images: bytes | None = None


def pack_ids(ids: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(ids)}I", *ids)


def unpack_ids(packed: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(packed) // 4}I", packed)


def pack_alternates(alternates: Sequence[tuple[str, int | str]]) -> str | None:
    """Pairs of a language tag and an id, or a URL on another site."""
    return json.dumps(alternates, separators=(",", ":")) if alternates else None


def unpack_alternates(packed: str | None) -> list[tuple[str, int | str]]:
    return [(tag, target) for tag, target in json.loads(packed)] if packed else []


def alternate_ids(packed: str | None) -> list[int]:
    return [target for _, target in unpack_alternates(packed) if isinstance(target, int)]


def pack_images(images: Sequence[str]) -> bytes | None:
    return zlib.compress("\n".join(images).encode(), 1) if images else None


def unpack_images(packed: bytes | None) -> list[str]:
    return zlib.decompress(packed).decode().split("\n") if packed else []
