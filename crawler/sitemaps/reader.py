"""Reads anyone's sitemap, and follows an index to its parts."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO
from urllib.parse import unquote

from crawler.sitemaps.document import MAX_READ_BYTES as MAX_READ_BYTES
from crawler.sitemaps.document import Document
from crawler.sitemaps.items import Item
from crawler.sitemaps.items import SitemapError as SitemapError
from crawler.urls.normalise import resolve

Opener = Callable[[str], AbstractContextManager[IO[bytes]]]

_MAX_FILE_NAME = 255


def open_file(path: str | Path) -> IO[bytes]:
    try:
        return Path(path).open("rb")
    except OSError as error:
        raise SitemapError(str(error.strerror)) from None
    except ValueError as error:  # a null character in the name
        raise SitemapError(str(error)) from None


def read_items(source: str, open_source: Opener, skip: Callable[[str, SitemapError], None]) -> Iterator[Item]:
    """Every URL entry of a sitemap, or of an index's parts. `skip` hears of each part that cannot be read."""
    parts = []
    with open_source(source) as file:
        for item in Document(file, tolerant=True):
            if not item.is_part:
                yield item
            elif item.loc:
                parts.append(part_source(source, item.loc))
    for part in dict.fromkeys(parts):
        try:
            yield from _read_part(part, open_source)
        except SitemapError as error:
            skip(part, error)


def _read_part(source: str, open_source: Opener) -> Iterator[Item]:
    with open_source(source) as file:
        for item in Document(file, tolerant=True):
            if item.is_part:
                raise SitemapError("it is an index inside an index", item.line)
            yield item


def part_name(loc: str) -> str:
    """The file name that a part's URL ends in."""
    return _without_query(loc).replace("\\", "/").rpartition("/")[2]


def part_source(index: str, loc: str) -> str:
    """Where to read a part: at its URL if the index came from one, else below or beside the index."""
    if "://" in index:
        return resolve(loc, index) or index
    folder = Path(index).parent
    return str(_find_below(folder, loc) or folder / part_name(loc))


def _find_below(folder: Path, loc: str) -> Path | None:
    """The file at the longest ending of the URL's path."""
    if "\0" in loc or len(loc) >= _MAX_FILE_NAME:
        return None
    segments = _without_query(loc).split("/")[3:]  # past the scheme and the host
    names = [name for name in segments if name != ".."]
    for start in range(len(names)):
        path = folder.joinpath(*names[start:])
        if path.is_file():
            return path
    return None


def _without_query(loc: str) -> str:
    return unquote(loc.partition("?")[0])
