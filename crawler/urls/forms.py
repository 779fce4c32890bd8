"""The forms of a URL: what is left of it when the parts that vary from page to page are masked.

Every way of grouping URLs by their spelling is here: junk's shapes, a trap's pattern, a report's groups and sections.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import unquote
from zlib import crc32

from crawler.urls.normalise import folder_of
from crawler.urls.parameters import parameters_of, path_part

ANY_PATH = "**"

_ANY = "*"
COMMON = 20  # URLs
_KEPT_SEGMENTS = 2
_COUNTERS = 1 << 22

_FILE_ENDING = re.compile(r"\.[a-z]{2,4}$")
_DIGITS = re.compile(r"(?<!%)(?<!%[\dA-Fa-f])\d+")  # but not an escape's digits


class Form(NamedTuple):
    """As people read it, such as /wiki/* or /index.php?action=*&title=*."""

    path: str
    names: tuple[str, ...] = ()  # of parameters, with # for their digits
    has_other_parameters: bool = False

    def __str__(self) -> str:
        pairs = [f"{name}=*" for name in self.names] + ["*"] * self.has_other_parameters
        return f"{self.path}?{'&'.join(pairs)}" if pairs else self.path

    def pattern(self) -> str:
        """The form as a regular expression, for --exclude."""
        path = "" if self.path == ANY_PATH else escape(self.path).replace(escape(_ANY), "[^/?]+")
        if self.path.startswith(f"/{_ANY}"):  # or it would match at any depth
            path = f"//[^/]+{path}"
        if not self.names:
            return f"{path}$"
        *others, last = (rf".*\b{escape(name)}=".replace(escape("#"), r"\d+") for name in self.names)
        conditions = [*others, *[".*&"] * self.has_other_parameters]
        return path + r"\?" + "".join(f"(?={condition})" for condition in conditions) + last


class Shapes:
    """A URL's shape is its depth, its file ending, and the first two segments that many known URLs have there."""

    def __init__(self) -> None:
        self._counts = bytearray(_COUNTERS)  # by the hash of a segment and its place, so that memory is bounded

    def add(self, target: str) -> None:
        for place, segment in enumerate(path_part(target).split("/")):
            counter = _counter_for(place, segment)
            if self._counts[counter] < COMMON:
                self._counts[counter] += 1

    def of(self, target: str) -> str:
        """Such as /wiki/*/*.html."""
        shape: list[str] = []
        kept = 0
        for place, segment in enumerate(path_part(target).split("/")):
            is_kept = kept < _KEPT_SEGMENTS and self._is_common(place, segment)
            shape.append(segment if is_kept else _masked(segment))
            kept += is_kept
        return "/".join(shape)

    def _is_common(self, place: int, segment: str) -> bool:
        is_common = self._counts[_counter_for(place, segment)] >= COMMON
        return is_common and segment != "" and not _DIGITS.search(unquote(segment))


def _counter_for(place: int, segment: str) -> int:
    return crc32(segment.encode(), place) % _COUNTERS


def family_of(target: str) -> Form:
    """Its first folder, its depth, its file ending and its parameters' names. A report groups URLs by these."""
    first, *others = path_part(target).split("/")[1:]
    path = "/".join(["", _DIGITS.sub(_ANY, first) if any(others) else _masked(first), *map(_masked, others)])
    return Form(path, tuple(sorted({_DIGITS.sub("#", name) for name, _ in parameters_of(target)})))


def shared_path(path: str, other: str) -> str:
    """What two paths of one family have in common, such as /tag/*/page/*/."""
    return "/".join(map(_shared_segment, path.split("/"), other.split("/")))


def _shared_segment(segment: str, other: str) -> str:
    if segment == other:
        return segment
    without_numbers = _DIGITS.sub(_ANY, segment)
    return without_numbers if without_numbers == _DIGITS.sub(_ANY, other) else _masked(other)


def _masked(segment: str) -> str:
    return _ANY + "".join(_FILE_ENDING.findall(segment)) if segment else ""


def shape_of(target: str) -> str:
    """A pattern for the URLs that differ from this one only in their numbers and their parameters' values."""
    path, _, query = target.partition("?")
    shape = r"\d+".join(escape(part) for part in _DIGITS.split(path))
    if not query:
        return shape + "$"
    name, equals, _ = query.partition("&")[0].partition("=")
    return rf"{shape}\?{escape(name)}=" if equals else rf"{shape}\?"


def escape(text: str) -> str:
    """For a pattern that people will read."""
    return re.escape(text).replace(r"\-", "-")


def shared_folder(paths: Iterable[str]) -> str:
    """The deepest folder that holds them all."""
    shared = ""
    for path in paths:
        shared = shared or folder_of(path)
        while not path.startswith(shared):
            shared = folder_of(shared.removesuffix("/"))
        if shared == "/":
            break
    return shared or "/"


def section_of(path: str, root: str) -> str:
    """The folder just below `root` that holds the path, or `root` itself."""
    name, slash, _ = path_part(path).removeprefix(root).partition("/")
    return f"{root}{name}/" if slash else root
