"""The files' names, which all follow from the output's."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from crawler.sitemaps.document import Document
from crawler.sitemaps.items import SitemapError
from crawler.sitemaps.reader import open_file, part_name

_EXTENSION = re.compile(r"(?<=.)(\.[^.]+)?(\.gz)?$", re.I)


def name_of_part(output: Path, section: str, number: int) -> str:
    stem, extension = _split_name(output)
    return f"{stem}-{section}-{number}{extension}" if section else f"{stem}-{number}{extension}"


def is_part_of(output: Path, section: str, name: str) -> bool:
    stem, extension = _split_name(output)
    start = f"{stem}-{section}" if section else stem
    return bool(re.fullmatch(f"{re.escape(start)}-[0-9]+{re.escape(extension)}", name))


def numbered_parts(output: Path) -> Iterator[str]:
    """Those that the index now at `output` names, if they are named as we name the parts of no section."""
    with suppress(SitemapError), open_file(output) as file:
        for item in Document(file, tolerant=True):
            if not item.is_part:
                return
            if is_part_of(output, "", part_name(item.loc)):
                yield part_name(item.loc)


def _split_name(path: Path) -> tuple[str, str]:
    """sitemap.xml.gz gives sitemap and .xml.gz."""
    extension = _EXTENSION.search(path.name)
    cut = extension.start() if extension else len(path.name)
    return path.name[:cut], path.name[cut:]
