"""Reads anyone's sitemap, and follows an index to its parts."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO
from urllib.parse import unquote

from crawler.sitemaps.document import Document, Item, SitemapError
from crawler.urls.normalise import is_url, resolve
from crawler.urls.parameters import path_part

Opener = Callable[[str], AbstractContextManager[IO[bytes]]]
Trail = tuple[str, ...]  # a source, then each file that leads from it to a part

MAX_INDEX_LEVELS = 5
MAX_FILES = 50_000

_MAX_FILE_NAME = 255


def open_file(path: str | Path) -> IO[bytes]:
    try:
        return Path(path).open("rb")
    except OSError as error:
        raise SitemapError(str(error.strerror)) from None
    except ValueError as error:  # a null character in the name
        raise SitemapError(str(error)) from None


def from_the_start(file: IO[bytes]) -> IO[bytes]:
    """A new handle at the file's start, which its reader may close without closing `file`."""
    handle = open(file.fileno(), "rb", closefd=False)  # noqa: SIM115
    file.flush()
    handle.seek(0)
    return handle


def is_sitemap(file: IO[bytes], *, may_be_text: bool = True, may_be_a_feed: bool = False) -> bool:
    """Judges a file by how it starts, so it may yet be damaged. The file is closed afterwards."""
    document = Document(file, tolerant=True)
    try:
        first = next(iter(document), None)
    except SitemapError:
        if document.size == 0:  # its gzip data is damaged, so there is no telling
            return True
        first = None
    if document.root is None:
        return may_be_text and first is not None and is_url(first.loc) and first.loc.isprintable()
    return may_be_a_feed or not document.is_feed


@dataclass
class IndexWalk:
    """Every URL entry of a sitemap or feed, or of an index's parts. A file that is named twice is read once."""

    open_source: Opener
    on_dead_part: Callable[[Trail, SitemapError], None]
    on_trailing_junk: Callable[[str], None] = lambda name: None
    is_wanted: Callable[[str], bool] = lambda part_url: True
    is_file: Callable[[Path], bool] = Path.is_file
    _urls_by_file: dict[str, str | None] = field(default_factory=dict)

    def items(self, source: str) -> Iterator[tuple[Trail, Item]]:
        """Raises SitemapError if `source` itself cannot be read."""
        self._urls_by_file = {source: None}
        return self._read((source,))

    def _read(self, trail: Trail) -> Iterator[tuple[Trail, Item]]:
        locs: list[str] = []
        for item in self._items_in(trail):
            if not item.is_part:
                yield trail, item
            elif len(trail) > MAX_INDEX_LEVELS:
                raise SitemapError(f"indexes are nested more than {MAX_INDEX_LEVELS} deep", item.line)
            elif len(self._urls_by_file) + len(locs) > MAX_FILES:
                raise SitemapError(f"it leads to more than {MAX_FILES:,} files", item.line)
            elif item.loc and self.is_wanted(item.loc):
                locs.append(item.loc)
        for loc in locs:
            part = part_source(trail[-1], loc, self.is_file)
            try:
                if self._is_new(part, loc):
                    yield from self._read((*trail, part))
            except SitemapError as error:
                self.on_dead_part((*trail, part), error)

    def _items_in(self, trail: Trail) -> Iterator[Item]:
        has_url = False
        with self.open_source(trail[-1]) as file:
            document = Document(file, tolerant=True)
            for item in document:
                has_url = has_url or item.loc.startswith(("http", "/"))
                yield item
        if document.has_trailing_junk:
            self.on_trailing_junk(trail[-1])
        if len(trail) > 1 and document.root is None and not has_url:  # such as an error in plain text
            raise SitemapError("it is no sitemap, and holds no URL")

    def _is_new(self, part: str, loc: str) -> bool:
        if part not in self._urls_by_file:
            self._urls_by_file[part] = loc
            return True
        if "://" not in part and self._urls_by_file[part] != loc:
            raise SitemapError(f"it cannot stand for {loc} too, so give the index by its URL")
        return False


def part_name(loc: str) -> str:
    """The file name that a part's URL ends in."""
    return unquote(path_part(loc)).replace("\\", "/").rpartition("/")[2]


def part_source(index: str, loc: str, is_file: Callable[[Path], bool] = Path.is_file) -> str:
    """Where to read a part: at its URL if the index came from one, else below or beside the index."""
    if "://" in index:
        return resolve(loc, index, keep_escapes=True) or index
    folder = Path(index).parent
    if "\0" not in loc and len(loc) < _MAX_FILE_NAME:
        segments = unquote(path_part(loc)).split("/")[3:]  # past the scheme and the host
        names = [name for name in segments if name != ".."]
        for start in range(len(names)):  # each ending of the URL's path, the longest first
            if is_file(path := folder.joinpath(*names[start:])):
                return str(path)
    return str(folder / part_name(loc))
