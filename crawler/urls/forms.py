"""The forms of a URL: what is left of it when the parts that vary from page to page are masked.

Every way of grouping URLs by their spelling is here: junk's families, a trap's pattern and a report's sections.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote
from zlib import crc32

from crawler.urls.normalise import folder_of
from crawler.urls.parameters import Parameter, parameters_of, path_part
from crawler.urls.shapes import date_in, without_date

_ANY = "*"
_ANY_PATH = "**"
_NUMBER = "#"  # or a date
_TWO_OR_MORE = "*&*"
_MAX_VARIED = 8  # segments or parameters

_COMMON = 20  # URLs
_KEPT_SEGMENTS = 2
_COUNTERS = 1 << 22

_FILE_ENDING = re.compile(r"\.[a-z]{2,4}$")
_LETTERLESS_SEGMENT = re.compile(r"(?<=/)[^A-Za-z/]+(?=/|$)")
_is_word = re.compile(r"\D+").fullmatch
_DIGITS = re.compile(r"(?<!%)(?<!%\d)\d+")  # but not an escape's digits


class Form(NamedTuple):
    """As people read it, such as /wiki/* or /index.php?title=*&action=edit."""

    path: str
    query: str = ""

    def __str__(self) -> str:
        return f"{self.path}?{self.query}" if self.query else self.path

    @property
    def has_fixed_path(self) -> bool:
        """Whether the path has no wildcard but for numbers and dates."""
        return _ANY not in self.path

    def pattern(self) -> str:
        """The form as a regular expression, for --exclude."""
        path = "" if self.path == _ANY_PATH else escape(self.path)
        path = path.replace(escape(_ANY), "[^/?]+").replace(escape(_NUMBER), "[^a-z?]+")
        if self.query == _TWO_OR_MORE:
            return rf"{path}\?.*&"
        if not self.query:
            return f"{path}$"
        query = "&".join(map(escape, self.query.split("&"))).replace("=" + escape(_ANY), "[^&]*")
        return rf"{path}\?{query}$"


@lru_cache(maxsize=256)  # asked for when a URL is claimed, and again when it has answered
def forms_of(target: str) -> Sequence[Form]:
    """A URL's forms, from narrow to wide."""
    path = _masked_path(target)
    parameters = parameters_of(target)
    if not parameters:
        return [Form(path), *map(Form, _with_one_wildcard(path))]
    words = [parameter for parameter in parameters[:_MAX_VARIED] if _is_word(unquote(parameter.value))]
    queries = [*(_query(parameters, kept=word) for word in words), _query(parameters)]
    return [Form(where, query) for where in (path, _ANY_PATH) for query in queries]


def widest_form(target: str) -> Form | None:
    """A form for filters, whose combinations are so many that no narrower form is common."""
    path = _masked_path(target)
    if "?" in target:
        return Form(path, _TWO_OR_MORE) if "&" in target else None
    _, first, *rest = path.split("/")
    if not any(rest) or date_in(target):
        return None
    return Form("/".join(["", first, *(segment and _ANY for segment in rest)]))


def all_forms(target: str) -> Sequence[Form]:
    widest = widest_form(target)
    return [*forms_of(target), widest] if widest else forms_of(target)


def series_of(target: str) -> Form:
    """The form that the pages of one list share, however few they are."""
    if "?" in target:
        return Form(_masked_path(target), _query(parameters_of(target)))
    return widest_form(target) or Form(_masked_path(target))


def pool_of(target: str) -> Form:
    """The place whose URLs may all be views of the same things."""
    path = _masked_path(target)
    return Form(path, _ANY) if "?" in target else Form(f"/{path.split('/')[1]}/{_ANY_PATH}")


def _masked_path(target: str) -> str:
    return _LETTERLESS_SEGMENT.sub(_NUMBER, without_date(path_part(target)))


def _with_one_wildcard(path: str) -> list[str]:
    segments = path.split("/")
    named = [at for at, segment in enumerate(segments) if segment not in ("", _NUMBER)]
    return ["/".join([*segments[:at], _ANY, *segments[at + 1 :]]) for at in reversed(named[-_MAX_VARIED:])]


def _query(parameters: Sequence[Parameter], kept: Parameter | None = None) -> str:
    return "&".join(f"{name}={value if (name, value) == kept else _ANY}" for name, value in parameters)


class Shapes:
    """A URL's shape is its depth, its file ending, and the first two segments that many known URLs have there."""

    def __init__(self) -> None:
        self._counts = bytearray(_COUNTERS)  # by the hash of a segment and its place, so that memory is bounded

    def add(self, target: str) -> None:
        for place, segment in enumerate(path_part(target).split("/")):
            counter = _counter_for(place, segment)
            if self._counts[counter] < _COMMON:
                self._counts[counter] += 1

    def of(self, target: str) -> str:
        """Such as /wiki/*/*.html."""
        shape = []
        kept = 0
        for place, segment in enumerate(path_part(target).split("/")):
            if not segment:
                shape.append(segment)
            elif kept < _KEPT_SEGMENTS and self._is_common(place, segment):
                shape.append(segment)
                kept += 1
            else:
                shape.append(_ANY + "".join(_FILE_ENDING.findall(segment)))
        return "/".join(shape)

    def _is_common(self, place: int, segment: str) -> bool:
        return self._counts[_counter_for(place, segment)] >= _COMMON and not _DIGITS.search(unquote(segment))


def _counter_for(place: int, segment: str) -> int:
    return crc32(segment.encode(), place) % _COUNTERS


def shape_of(target: str) -> str:
    """A pattern for the URLs that differ from this one only in their numbers and their parameters' values."""
    path, _, query = target.partition("?")
    shape = r"\d+".join(escape(part) for part in _DIGITS.split(path))
    if not query:
        return shape + "$"
    name, equals, _ = query.partition("&")[0].partition("=")
    if not equals:
        return shape + r"\?"
    return rf"{shape}\?{escape(name)}="


def escape(text: str) -> str:
    """For a pattern that people will read."""
    return re.escape(text).replace(r"\-", "-")


def shared_folder(paths: Iterable[str]) -> str:
    """The deepest folder that holds them all."""
    shared = None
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
