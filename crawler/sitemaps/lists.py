"""Reads a list of URLs as people save it: text, CSV, JSON or JSON Lines."""

import csv
import gzip
import io
import itertools
import json
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO

from crawler.errors import UsageError
from crawler.sitemaps.columns import columns_of, entry_of, entry_of_json
from crawler.sitemaps.encoding import encoding_of
from crawler.sitemaps.entry import EntryLike
from crawler.sitemaps.fields import CHANGEFREQS
from crawler.sitemaps.json_stream import json_values

# Each row's line, and how to make its entry, which may raise ValueError.
Rows = Iterator[tuple[int, Callable[[], EntryLike | None]]]

_HEAD_LINES = 50
_URL = re.compile(r"""\s*["']?https?://""", re.I)
_LOOKS_LIKE_AN_ADDRESS = re.compile(r"""\s*["']?(\S*:/|/|[\w-]+(\.[\w-]+)+(/\S*)?\s*$|[\w-]+/\S*\s*$)""")
_JSON = re.compile(r"""\{|\[\s*(["{\[\]]|$)|"[^\n]*\\[u/]|(".*"\s*\n\s*)+\{""")
_SEVERAL_COLUMNS = re.compile(
    rf"""\t | "\s*[,;|] | [,;|]\s*" | \s\# | \shttps?:// | ^[^?]*[,;|]https?:// | [,;|]\s | [,;|][^/]*\s
    | [,;|\s](\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}})([T\s,;|]|$)
    | (?<![\d.]{{3}})[,;|]([01][.,]\d\d?|{"|".join(CHANGEFREQS)})([,;|]|$)""",
    re.X,
)


class _BadRow(Exception):
    def __init__(self, line: int, problem: str) -> None:
        self.line, self.problem = line, problem


def read_list(file: IO[bytes], name: str) -> Iterator[tuple[str, EntryLike]]:
    """Each row as an unchecked entry, with its position. The content decides the format. Raises UsageError."""
    with tempfile.TemporaryFile() as copy:
        _unpack(file, copy, name)
        text = io.TextIOWrapper(copy, encoding_of(copy))
        try:
            for line, make in _rows(text):
                try:
                    entry = make()
                except ValueError as error:
                    raise _BadRow(line, str(error)) from None
                if entry is not None:
                    yield f"{name}, line {line}", entry
        except json.JSONDecodeError as error:
            raise UsageError(f"{name}, line {error.lineno}: the JSON is malformed: {error.msg}.") from None
        except UnicodeError:
            raise UsageError(f"{name} is in a mix of encodings, or in an unknown one. Save it as UTF-8.") from None
        except _BadRow as error:
            raise UsageError(f"{name}, line {error.line}: {error.problem}.") from None


def _unpack(file: IO[bytes], copy: IO[bytes], name: str) -> None:
    source = io.BufferedReader(file)  # type: ignore[type-var]
    if source.peek(4).startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UsageError(f"{name} is a workbook or an archive. Save the sheet as CSV.")
    try:
        shutil.copyfileobj(gzip.GzipFile(fileobj=source) if source.peek(2).startswith(b"\x1f\x8b") else source, copy)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise UsageError(f"{name} is a damaged gzip file.") from None


def _rows(text: IO[str]) -> Rows:
    start = text.read(4096).lstrip()
    text.seek(0)
    if start.startswith("<"):
        raise _BadRow(1, "this is XML or HTML, not a list. To validate a sitemap, use `crawler check`")
    if _JSON.match(start):
        return ((line, partial(entry_of_json, value)) for line, value in json_values(text))
    head = list(itertools.islice(text, _HEAD_LINES))
    lines = enumerate((line.rstrip("\x1a") for line in itertools.chain(head, text)), 1)
    above = list(itertools.takewhile(lambda line: not re.search("https?://", line, re.I) or line[0] == "#", head))
    # Of the lines above the first URL, the last that names a URL column is the header.
    for number, line in reversed(list(enumerate(above, 1))):
        for delimiter in sorted("\t;,|", key=line.count, reverse=True):
            header = tuple(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), ()))
            if "url" in columns_of(header):
                rest = itertools.islice(lines, number, None)
                return _plain(rest, trusted=True) if len(header) == 1 else _table(rest, number, delimiter, header)
    _refuse_unnamed_columns(head, len(above))
    # A title is one line of words. Anything more, or anything like an address, has to answer as a URL.
    titled = len([line for line in above if line.strip() and line[0] != "#"]) == 1 and len(above) < len(head)
    is_title = titled and not any(map(_LOOKS_LIKE_AN_ADDRESS.match, above)) and not above[-1].strip()
    return _plain(itertools.islice(lines, len(above) if is_title else 0, None), trusted=False)


def _refuse_unnamed_columns(head: list[str], first_row: int) -> None:
    """Any URL may hold a comma, but not every URL the same number of them."""
    rows = [line.strip() for line in head[first_row:] if line.strip()]
    for delimiter in ",;|":
        counts = {row.rstrip(delimiter).count(delimiter) for row in rows}
        has_header = any(delimiter in line and line[0] != "#" for line in head[:first_row])
        if len(counts) == 1 and counts != {0} and (len(rows) > 2 or has_header):
            raise _several_columns(first_row + 1)


def _several_columns(line: int) -> _BadRow:
    return _BadRow(
        line,
        "there seem to be several columns, but no header that names them. Put one above them, such as "
        "url,lastmod,priority; or just url, if each line is one URL",
    )


def _plain(lines: Iterator[tuple[int, str]], *, trusted: bool) -> Rows:
    """Under a header of one column, a line is `trusted` to be one URL."""
    for number, line in lines:
        url = line.strip().strip("\ufeff\u200b")
        url = url if trusted else url.rstrip(",;")  # a spreadsheet's empty columns
        if len(url) > 1 and url[0] == url[-1] == '"' and '"' not in url[1:-1].replace('""', ""):
            url = url[1:-1].replace('""', '"').strip()
        if not url or url.startswith("#") or (trusted and not _URL.match(url) and "url" in columns_of((url,))):
            continue
        if "\t" in url or (not trusted and _SEVERAL_COLUMNS.search(url)):
            raise _several_columns(number)
        yield number, partial(str, url)


def _table(lines: Iterator[tuple[int, str]], skipped: int, delimiter: str, header: tuple[str, ...]) -> Rows:
    csv.field_size_limit(1 << 24)
    reader = csv.reader((line for _, line in lines), delimiter=delimiter, skipinitialspace=True)
    single_line = [at for field, places in columns_of(header).items() if field != "images" for at in places]
    number = skipped + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise _BadRow(
                    number, f"there are more cells than the header has. Quote a value with {delimiter!r} in it"
                )
            if any("\n" in cells[at].strip() for at in single_line if at < len(cells)):
                raise _BadRow(number, "a value runs over several lines. Close its quote")
            is_comment = cells and cells[0].startswith("#") and not any(map(_URL.match, cells))
            if any(cell.strip() for cell in cells) and not is_comment and tuple(cells) != header:
                if len(cells) == 1 and _SEVERAL_COLUMNS.search(cells[0].strip()):
                    raise _BadRow(number, f"its columns are not separated by {delimiter!r}, as the header's are")
                yield number, partial(entry_of, header, cells)
            number = skipped + reader.line_num + 1
    except csv.Error as error:
        raise _BadRow(number, str(error)) from None
