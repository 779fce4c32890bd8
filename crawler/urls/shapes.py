"""What a path's shape says about it, and patterns for the paths that are like it."""

import re

from crawler.urls.normalise import folder_of, is_index_file
from crawler.urls.parameters import path_part

_ACTION = re.compile(r"^/cdn-cgi/|[?&]add-to-cart=")
_NUMBER = re.compile(r"(?<!%)(?<!%\d)\d+")  # but not an escape's digits


def is_action(target: str) -> bool:
    """Whether a request would do something, rather than show a page."""
    return bool(_ACTION.search(target))


def repeated_segments(target: str) -> list[str]:
    """The segments that stand more than three times in a row, if any do."""
    segments = path_part(target).split("/")[1:]
    if len(segments) - len(set(segments)) < 3:
        return []
    for size in range(1, len(segments) // 4 + 1):
        matching = 0
        for at in range(size, len(segments)):
            matching = matching + 1 if segments[at] == segments[at - size] else 0
            if matching == 3 * size:
                return segments[at - size + 1 : at + 1]
    return []


def paths_above(target: str) -> list[str]:
    """The paths that this one extends by more than a slash, and whose relative links lead elsewhere."""
    folder = folder_of(target)
    above = []
    for at, character in enumerate(folder):
        if character == "/":
            above += [folder[:at], folder[: at + 1]]
    others = {"", folder}
    if path_part(target) == folder or is_index_file(target):
        others.add(folder.removesuffix("/"))
    return [path for path in above if path not in others]


def shape_of(target: str) -> str:
    """A pattern for the URLs that differ from this one only in their numbers and their parameters' values."""
    path, _, query = target.partition("?")
    shape = r"\d+".join(escape(part) for part in _NUMBER.split(path))
    if not query:
        return shape + "$"
    name, equals, _ = query.partition("&")[0].partition("=")
    if not equals:
        return shape + r"\?"
    return rf"{shape}\?{escape(name)}="


def escape(text: str) -> str:
    """For a pattern that people will read."""
    return re.escape(text).replace(r"\-", "-")
