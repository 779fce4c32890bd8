"""Finding a table's header among the lines above its first URL."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from crawler.sitemaps.columns import Columns, Content, columns_of, content_of, has_url_name, usual_content

_DELIMITERS = "\t;,|"
_NESTED = ("alternate", "videos", "news")  # fields that a cell of text cannot hold
_MOST = 0.8
_LETTER = re.compile(r"[^\W\d]")


class Header(NamedTuple):
    line: int
    delimiter: str
    names: tuple[str, ...]


def find_header(preamble: list[str], below: list[str]) -> Header | None:
    """The last line that names a URL column; or else, in any language, one of words that fits the rows below."""
    lines = reversed(list(_readings(preamble)))
    named = next((header for readings in lines for header in readings if has_url_name(header.names)), None)
    if named and len(named.names) > 1:
        return named
    headers = (header for readings in _readings(preamble) for header in readings)
    fitting = [header for header in headers if _is_words(header.names) and _fits(header, below)]
    with_urls = [header for header in fitting if "url" in columns_under(header, below).single]
    return _fullest(with_urls) or named or _fullest(fitting)


def columns_under(header: Header, lines: list[str]) -> Columns:
    """By the first rows."""
    rows = [row for row in _rows(lines, header.delimiter) if tuple(row) != header.names]
    cells = ([row[place] for row in rows if place < len(row)] for place in range(len(header.names)))
    columns = columns_of(header.names, tuple(map(usual_content, cells)))
    return columns._replace(single={name: place for name, place in columns.single.items() if name not in _NESTED})


def _readings(preamble: list[str]) -> Iterator[list[Header]]:
    """Of each line, with its likeliest delimiter first."""
    for number, line in enumerate(preamble, 1):
        delimiters = sorted(_DELIMITERS, key=line.count, reverse=True)
        yield [Header(number, each, tuple(next(_rows([line], each), ()))) for each in delimiters]


def _rows(lines: list[str], delimiter: str) -> Iterator[list[str]]:
    with suppress(csv.Error):  # which is reported where the rows are read in earnest
        yield from csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _is_words(names: tuple[str, ...]) -> bool:
    written = list(filter(None, names))
    if len(written) < 2 or written[0].startswith("# "):
        return False
    return all(_LETTER.search(name) and content_of(name) is not Content.PATH for name in written if name != "#")


def _fits(header: Header, below: list[str]) -> bool:
    """In most rows: a title and a URL may each happen to hold a comma."""
    widths = [len(row) for row in _rows(below, header.delimiter) if any(map(str.strip, row))]
    return widths.count(len(header.names)) > _MOST * len(widths)


def _fullest(headers: list[Header]) -> Header | None:
    return max(headers, key=lambda header: sum(map(bool, header.names)), default=None)
