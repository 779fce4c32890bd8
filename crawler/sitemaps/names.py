"""The files' names, which all follow from the output's."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from crawler.sitemaps.document import Document
from crawler.sitemaps.items import SitemapError
from crawler.sitemaps.reader import open_file, part_name
from crawler.urls.hosts import are_twins
from crawler.urls.normalise import folder_of, split

_EXTENSION = re.compile(r"(?<=.)(\.[^.]+)?(\.gz)?$", re.I)


def name_of_part(output: Path, section: str, number: int) -> str:
    stem, extension = _split_name(output)
    return f"{stem}-{section}-{number}{extension}" if section else f"{stem}-{number}{extension}"


def is_part_of(output: Path, section: str, name: str) -> bool:
    stem, extension = _split_name(output)
    start = f"{stem}-{section}" if section else stem
    return bool(re.fullmatch(f"{re.escape(start)}-[0-9]+{re.escape(extension)}", name))


def name_under(base_url: str, url: str) -> str | None:
    """The file that `url` names, if it is served from `base_url` or a twin of that."""
    origin, target = split(url)
    base_origin, folder = split(base_url + "/")
    name = part_name(target)
    return name if are_twins(origin, base_origin) and folder_of(target) == folder else None


def part_urls(output: Path) -> Iterator[str]:
    """Those that the file now at `output` names, if it is an index."""
    with suppress(SitemapError), open_file(output) as file:
        for item in Document(file, tolerant=True):
            if not item.is_part:
                return
            yield item.loc


def _split_name(path: Path) -> tuple[str, str]:
    """sitemap.xml.gz gives sitemap and .xml.gz."""
    extension = _EXTENSION.search(path.name)
    cut = extension.start() if extension else len(path.name)
    return path.name[:cut], path.name[cut:]
