"""The names of a sitemap's files, which all follow from the output's."""

import re
from collections.abc import Iterable

from crawler.publish.sections import REST
from crawler.sitemaps.reader import part_name
from crawler.urls.hosts import are_twins
from crawler.urls.normalise import folder_of, split

_EXTENSION = re.compile(r"(?<=.)(\.[^.]+)?(\.gz)?$", re.I)


def name_of_part(output: str, section: str, number: int) -> str:
    stem, extension = split_name(output)
    return f"{stem}-{section}-{number}{extension}" if section else f"{stem}-{number}{extension}"


def name_of_stand_in(part: str, token: str) -> str:
    stem, extension = split_name(part)
    return f"{stem}.{token}{extension}"


def section_of(output: str, name: str) -> str | None:
    """None unless a part of the output could have this name."""
    stem, extension = split_name(output)
    match = re.fullmatch(f"{re.escape(stem)}(?:-(.+))?-[0-9]+{re.escape(extension)}", name)
    return (match[1] or REST) if match else None


def names_under(base_url: str, urls: Iterable[str]) -> set[str]:
    """The file names of those URLs that are served from `base_url`, or from a twin of that."""
    base_origin, folder = split(base_url + "/")
    return {
        part_name(target)
        for origin, target in map(split, urls)
        if are_twins(origin, base_origin) and folder_of(target) == folder
    }


def split_name(name: str) -> tuple[str, str]:
    """sitemap.xml.gz gives sitemap and .xml.gz."""
    extension = _EXTENSION.search(name)
    cut = extension.start() if extension else len(name)
    return name[:cut], name[cut:]
