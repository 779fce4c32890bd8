"""Entries from any file that names URLs: a sitemap, an index, a feed or a list. The content decides which it is."""

import io
import os
import re
import shutil
import stat
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from typing import IO, Any

from crawler.events import Observer
from crawler.lists.reader import ListReader
from crawler.lists.rows import Skip, why_to_skip_post
from crawler.sitemaps.document import Document, Element, Item, SitemapError, feed_date_of, is_feed_item, texts_in
from crawler.sitemaps.entry import EntryLike, WholeGroup
from crawler.sitemaps.fields import NEWS_FIELDS, VIDEO_FIELDS
from crawler.sitemaps.reader import IndexWalk, Opener, Trail, from_the_start
from crawler.text import plural, tally
from crawler.urls.normalise import is_url, resolve, without_credentials

_URL_OR_PATH = re.compile(r"https?://|/", re.I)
_MISSING_PART = (
    "No such file. The parts of an index on disk are read from its folder, not fetched. "
    "Download them too, or give the index by its URL if the command takes one"
)

_Found = tuple[Trail, str, EntryLike | Skip]


@dataclass(frozen=True)
class SourceReader:
    open_source: Opener
    observer: Observer
    on_dead_part: Callable[[Trail, SitemapError], None]
    lists: ListReader = field(default_factory=ListReader)

    def read(self, source: str) -> Iterator[tuple[Trail, str, EntryLike]]:
        """Each unchecked entry, with its trail and its position. Raises SitemapError, or UsageError."""
        skipped: Counter[str] = Counter()
        with self.open_source(source) as opened, _rereadable(opened) as file:
            for trail, position, entry in self._sitemap(source, file) if is_xml(file) else self._list(source, file):
                if isinstance(entry, Skip):
                    skipped[entry] += 1
                else:
                    yield trail, position, entry
        del skipped[Skip.NOT_LISTED]  # which is what that column is for
        if skipped:
            rows = plural(skipped.total(), "row")
            self.observer.warn(f"Skipped {rows} of {without_credentials(source)}: {tally(skipped)}.")

    def _list(self, source: str, file: IO[bytes]) -> Iterator[_Found]:
        name = without_credentials(source)
        with from_the_start(file) as rewound:
            for row in self.lists.read(rewound, name, self.observer):
                yield (source,), f"{name}, {row.position}", row.entry

    def _sitemap(self, source: str, file: IO[bytes]) -> Iterator[_Found]:
        def open_source(name: str) -> AbstractContextManager[IO[bytes]]:
            if name == source:
                return from_the_start(file)
            if not is_url(name) and not os.path.exists(name):  # noqa: PTH110 - Path raises for a name that is too long
                raise SitemapError(_MISSING_PART)
            return self.open_source(name)

        def warn_of_junk(name: str) -> None:
            self.observer.warn(f"{without_credentials(name)} has junk after its root element, which was passed over.")

        for trail, item in IndexWalk(open_source, self.on_dead_part, warn_of_junk).items(source):
            position = f"{without_credentials(trail[-1])}, line {item.line}"
            yield trail, position, _why_to_skip(item.element) or entry_of_item(item, trail[-1])


@contextmanager
def _rereadable(file: IO[bytes]) -> Iterator[IO[bytes]]:
    """The file itself, or a copy if it is something like a pipe."""
    has_descriptor = isinstance(file, io.BufferedReader | io.BufferedRandom)
    # On Windows, a pipe claims to be seekable too.
    if has_descriptor and stat.S_ISREG(os.fstat(file.fileno()).st_mode) and file.tell() == 0:
        yield file
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(file, copy)
        yield copy


def is_xml(file: IO[bytes]) -> bool:
    with suppress(SitemapError), from_the_start(file) as rewound:
        return Document(rewound).is_xml()
    return False


def _why_to_skip(item: Element | None) -> Skip | None:
    """A WordPress export is a feed of all that its database holds."""
    if item is None or (post_type := item.findtext("{*}post_type")) is None:
        return None
    return why_to_skip_post(item.findtext("{*}status", "").strip(), post_type.strip())


def fields_of(entry: EntryLike) -> Mapping[str, Any]:
    """For an entry that was read from a file."""
    return entry if isinstance(entry, Mapping) else {"url": entry}


def entry_of_item(item: Item, source: str) -> EntryLike:
    """An unchecked entry with the fields that we write. Others, such as a video's price, are passed over."""
    element = item.element
    if element is None:
        return item.loc
    if is_feed_item(element):
        url = resolve(item.loc, source) if is_url(source) else None
        return {"url": url or item.loc, "modified": feed_date_of(element)}
    entry: dict[str, Any] = {"url": item.loc, "images": [], "videos": [], "alternate": WholeGroup()}
    for child in element:
        _read_field(entry, child)
    return entry


def _read_field(entry: dict[str, Any], child: Element) -> None:
    name = str(child.tag).rpartition("}")[2]
    if name in ("lastmod", "priority", "changefreq"):
        entry["modified" if name == "lastmod" else name] = (child.text or "").strip()
    elif name == "link" and child.get("hreflang") and _URL_OR_PATH.match(child.get("href", "").strip()):
        entry["alternate"][child.get("hreflang")] = child.get("href", "").strip()
    elif name == "image":
        if image := texts_in(child, ["loc"]).get("loc"):
            entry["images"].append(resolve(image, entry["url"]) or image)
    elif name == "video":
        entry["videos"].append(texts_in(child, VIDEO_FIELDS))
    elif name == "news":
        entry["news"] = texts_in(child, NEWS_FIELDS)
