"""Reads the URLs of a part that is still as we wrote it, which takes no XML parser."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from crawler.sitemaps.items import SitemapError
from crawler.sitemaps.parts import Checksum
from crawler.sitemaps.xml import MAX_BYTES, URLSET_END, URLSET_START, unescape

_CHUNK = 1 << 18
_LOC = re.compile("<url><loc>([^<]*)")


def is_intact(path: Path, checksum: int) -> bool:
    """Whether it is an XML part whose lines have this checksum."""
    found = Checksum()
    with suppress(SitemapError):
        for lines in _lines_in(path):
            found.add(lines)
        return found.value == checksum
    return False


def locs_in(path: Path) -> Iterator[list[str]]:
    """Of an intact part, a batch at a time. Raises SitemapError."""
    for lines in _lines_in(path):
        locs = _LOC.findall(lines.decode(errors="replace"))
        yield [unescape(loc) if "&" in loc else loc for loc in locs]


def _lines_in(path: Path) -> Iterator[bytes]:
    """What lies between the root element's tags, in pieces that end with a line."""
    open_part = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with open_part(path, "rb") as file:
            is_ours = file.read(len(URLSET_START)) == URLSET_START
            while is_ours and (lines := file.read(_CHUNK) + file.readline(_CHUNK)) and file.tell() <= MAX_BYTES:
                if not lines.endswith(b"\n"):
                    break
                if lines.endswith(URLSET_END) and not file.peek(1):
                    yield lines.removesuffix(URLSET_END)
                    return
                yield lines
    except (OSError, EOFError, zlib.error) as error:
        raise SitemapError(str(error)) from None
    raise SitemapError("it is not as it was written")
