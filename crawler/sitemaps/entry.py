"""What a sitemap says about one URL."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import date
from typing import Any, TypeAlias

import msgspec

Date: TypeAlias = date | str


@dataclass(frozen=True, kw_only=True)
class Video:
    """A video on a page. It needs `content_loc` or `player_loc`, or both."""

    thumbnail_loc: str
    title: str
    description: str
    content_loc: str | None = None
    player_loc: str | None = None
    duration: int | None = None
    expiration_date: Date | None = None
    rating: float | None = None
    view_count: int | None = None
    publication_date: Date | None = None
    tags: Sequence[str] = ()
    family_friendly: bool | None = None
    requires_subscription: bool | None = None
    uploader: str | None = None
    live: bool | None = None


@dataclass(frozen=True, kw_only=True)
class News:
    """A news article: its publication's name and language, and its own date and title."""

    name: str
    language: str
    publication_date: Date
    title: str


@dataclass(frozen=True, slots=True)
class Entry:
    """One URL of a sitemap. Wherever an entry is taken, a URL string or a mapping of these fields will do.

    `modified` is a date, a datetime or text; without a zone it is UTC. `alternate` maps language tags to the page's
    translations, and needs the page's own `lang`. Values are checked when the entry is used.
    """

    url: str
    _: KW_ONLY
    modified: Date | None = None
    priority: float | None = None
    changefreq: str | None = None
    lang: str | None = None
    alternate: "Mapping[str, EntryLike] | None" = None
    images: Sequence[str] = ()
    videos: Sequence[Video | Mapping[str, Any]] = ()
    news: News | Mapping[str, Any] | None = None


class CheckedEntry(msgspec.Struct, gc=False):
    """An entry with its values as they are written. `alternate` is its whole language group, itself included."""

    url: str = ""  # stored apart from the rest while entries are merged
    modified: str | None = None
    priority: float | None = None
    changefreq: str | None = None
    lang: str | None = None
    alternate: dict[str, str] | None = None
    images: Sequence[str] = ()
    videos: Sequence[dict[str, Any]] = ()
    news: dict[str, Any] | None = None


class WholeGroup(dict[str, Any]):
    """Alternates that are written as they are, and get no entries of their own: those of a sitemap or an export."""


EntryLike: TypeAlias = Entry | str | Mapping[str, Any]
