"""The rows of a list with one URL a line, or of a table with a header."""

import csv
import itertools
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from crawler.lists.columns import (
    NO_COLUMN_OF_PAGES,
    CellKind,
    ColumnChooser,
    Columns,
    content_of,
    has_url_name,
    page_columns,
    usual_content,
)
from crawler.lists.rows import BadRow, Row, Skip, entry_of_row
from crawler.sitemaps.fields import CHANGEFREQS

_HEAD_LINES = 200
_LINES_FOR_REGULARITY = 50  # among more, one cell with a comma of its own becomes likely
MAX_CELL_LENGTH = 1 << 24
_DOS_END_OF_FILE = "\x1a"
_INVISIBLE = "\ufeff\u200b"
_DELIMITERS = "\t;,|"
_NESTED = ("alternate", "videos", "news")  # fields that a cell of text cannot hold
_LEAST_SHARE_THAT_FITS = 0.8
_SEVERAL_LINES = "a value runs over several lines. Close its quote, or give each URL a row"
_NO_HEADER = (
    "there seem to be several columns, but no header that names them. Put one above them, such as "
    "url,lastmod,priority; or just url, if each line is one URL"
)

_LETTER = re.compile(r"[^\W\d]")
_QUOTED = re.compile('"((?:[^"]++|"")*)"')
_HAS_URL = re.compile("https?://", re.I)
_HAS_URL_OR_PATH = re.compile(r"""https?:// | (^|[\t,;|]) \s*"? ([\w-]+(\.[\w-]+)+|\.)? /""", re.I | re.X)
_ONLY_WORDS = re.compile(r"[^\d/:.,;#]+")
_LOOKS_LIKE_AN_ADDRESS = re.compile(r"""\s*["']?(\S*:/|/|[\w-]+(\.[\w-]+)+(/\S*)?\s*$|[\w-]+/\S*\s*$)""")
_TAB_OR_NEWLINE = re.compile(r"[\t\n]")
_SEVERAL_COLUMNS = re.compile(
    rf"""[\t\n]
    | "\s*[,;|] | [,;|]\s*"                 # a quoted cell
    | \s\#                                  # a comment
    | \shttps?:// | ^[^?]*[,;|]https?://    # a second URL
    | [,;|]\s | [,;|][^/]*\s                # words
    | [,;|\s](\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}})([T\s,;|]|$)  # a date
    | (?<![\d.]{{3}})[,;|]([01][.,]\d\d?|{"|".join(CHANGEFREQS)})([,;|]|$)          # a priority or a frequency""",
    re.X,
)


class Header(NamedTuple):
    line: int
    delimiter: str
    names: tuple[str, ...]


def text_rows(text: Iterator[str], choose_columns: ColumnChooser) -> Iterator[Row]:
    csv.field_size_limit(MAX_CELL_LENGTH)
    head = list(itertools.islice(text, _HEAD_LINES))
    lines = (line.rstrip(_DOS_END_OF_FILE) for line in itertools.chain(head, text))
    preamble, below = _split(head, _HAS_URL_OR_PATH)
    header = _find_header(preamble, below)
    if header is None and any(map(_HAS_URL.search, below)):  # the path may have been in a title
        header = _find_header(*_split(head, _HAS_URL))
    if header is None:
        _refuse_unnamed_columns(preamble, (below or preamble)[:_LINES_FOR_REGULARITY])
        title = preamble if below and _is_title(preamble) else []
        choice = f"line {len(title)} is taken for a header" if title and title[-1].strip() else None
        return _bare_rows(lines, len(title), has_header=False, choice=choice)
    if len(header.names) == 1:
        return _bare_rows(lines, header.line, has_header=True)
    columns = _columns_under(header, head[header.line :], choose_columns)
    if "url" not in columns.single:
        raise BadRow(f"line {header.line}", NO_COLUMN_OF_PAGES)
    return _table_rows(lines, header, columns)


def _split(head: list[str], address: re.Pattern[str]) -> tuple[list[str], list[str]]:
    """The lines above the first address, and the rest."""
    preamble = list(itertools.takewhile(lambda line: line.startswith("#") or not address.search(line), head))
    return preamble, head[len(preamble) :]


def _find_header(preamble: list[str], below: list[str]) -> Header | None:
    """The last line that names a URL column; or else, in any language, one of words that fits the rows below."""
    headers = list(_readings(preamble))
    with_a_name = [header for header in headers if has_url_name(header.names)]
    named = max(with_a_name, key=lambda header: header.line, default=None)
    if named and len(named.names) > 1:
        return named
    fitting = [header for header in headers if _is_words(header.names) and _fits(header, below)]
    with_urls = [header for header in fitting if "url" in _columns_under(header, below, page_columns).single]
    return _fullest(with_urls) or named or _fullest(fitting)


def _columns_under(header: Header, lines: list[str], choose_columns: ColumnChooser) -> Columns:
    """The columns are chosen by what the first rows hold."""
    rows = [row for row in _cells(lines, header.delimiter) if tuple(row) != header.names]
    cells = ([row[place] for row in rows if place < len(row)] for place in range(len(header.names)))
    columns = choose_columns(header.names, tuple(map(usual_content, cells)))
    return columns._replace(single={name: place for name, place in columns.single.items() if name not in _NESTED})


def _readings(preamble: list[str]) -> Iterator[Header]:
    """Each line as a header with each delimiter, the likeliest first."""
    for number, line in enumerate(preamble, 1):
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
            yield Header(number, delimiter, tuple(next(_cells([line], delimiter), ())))


def _cells(lines: list[str], delimiter: str) -> Iterator[list[str]]:
    with suppress(csv.Error):  # which is reported where the rows are read in earnest
        yield from csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _is_words(names: tuple[str, ...]) -> bool:
    written = list(filter(None, names))
    if len(written) < 2 or written[0].startswith("# "):
        return False
    return all(_LETTER.search(name) and content_of(name) is not CellKind.PATH for name in written if name != "#")


def _fits(header: Header, below: list[str]) -> bool:
    """Whether most rows are as wide as the header. A title and a URL may each happen to hold a comma."""
    widths = [len(row) for row in _cells(below, header.delimiter) if any(map(str.strip, row))]
    return widths.count(len(header.names)) > _LEAST_SHARE_THAT_FITS * len(widths)


def _fullest(headers: list[Header]) -> Header | None:
    return max(headers, key=lambda header: sum(map(bool, header.names)), default=None)


def _is_title(preamble: list[str]) -> bool:
    """A title is one line of words. Anything more, or anything like an address, is taken for a URL."""
    written = [line for line in preamble if line.strip() and not line.startswith("#")]
    if len(written) != 1:
        return False
    if preamble[-1].strip() and not _ONLY_WORDS.fullmatch(preamble[-1]):
        return False
    return not any(_LOOKS_LIKE_AN_ADDRESS.match(line) for line in preamble)


def _refuse_unnamed_columns(preamble: list[str], first_lines: list[str]) -> None:
    """Any URL may hold a comma, but not every URL the same number of them."""
    rows = [line.strip() for line in first_lines if line.strip()]
    for delimiter in ",;|":
        counts = {row.rstrip(delimiter).count(delimiter) for row in rows}
        is_regular = len(counts) == 1 and counts != {0}
        has_header = any(delimiter in line and not line.startswith("#") for line in preamble)
        if is_regular and (len(rows) > 2 or has_header):
            raise BadRow(f"line {len(preamble) + 1}", _NO_HEADER)


def _bare_rows(lines: Iterator[str], skipped: int, *, has_header: bool, choice: str | None = None) -> Iterator[Row]:
    """Each line is one URL. Without a header to say so, a line that looks like several columns is refused."""
    several_columns = _TAB_OR_NEWLINE if has_header else _SEVERAL_COLUMNS
    for number, line in enumerate(itertools.islice(lines, skipped, None), skipped + 1):
        cell = line.strip().strip(_INVISIBLE)
        url = _unquote(cell if has_header else cell.rstrip(",;"))  # a spreadsheet's empty columns
        is_header_again = has_header and not _HAS_URL.match(url) and has_url_name([url])
        if not url or url.startswith("#") or is_header_again:
            continue
        if several_columns.search(url):
            raise BadRow(f"line {number}", _NO_HEADER)
        yield Row(f"line {number}", url, choice)


def _unquote(cell: str) -> str:
    quoted = cell.startswith('"') and _QUOTED.fullmatch(cell)
    return quoted[1].replace('""', '"').strip() if quoted else cell


def _table_rows(lines: Iterator[str], header: Header, columns: Columns) -> Iterator[Row]:
    width = len(header.names)
    url_place = columns.single["url"]
    for position, written in _records(lines, header, url_place):
        cells = written + [""] * (width - len(written))
        url = cells[url_place].strip()
        is_comment = cells[0].startswith("#") and content_of(url) not in (CellKind.URL, CellKind.PATH)
        if is_comment or not "".join(cells).strip() or tuple(written) == header.names:
            continue
        if "\n" in url:
            raise BadRow(position, _SEVERAL_LINES)
        if len(written) == 1 and _SEVERAL_COLUMNS.search(written[0].strip()):
            raise BadRow(position, f"its columns are not separated by {header.delimiter!r}, as the header's are")
        entry = entry_of_row(columns, cells, position)
        if entry is not Skip.NO_URL and "".join(cells[width:]).strip():  # a total may have a label
            advice = f"Quote a value with {header.delimiter!r} in it"
            raise BadRow(position, f"there are more cells than the header has. {advice}")
        yield Row(position, entry, columns.choice)


def _records(lines: Iterator[str], header: Header, url_place: int) -> Iterator[tuple[str, list[str]]]:
    """The position and cells of each row below the header.

    A quote that is left open swallows the rows after it, so a row whose later lines look like rows is read strictly.
    """
    body, copy = itertools.tee(itertools.islice(lines, header.line, None))
    reader = csv.reader(body, delimiter=header.delimiter, skipinitialspace=True)
    lines_read = 0
    try:
        for cells in reader:
            first, *later = itertools.islice(copy, reader.line_num - lines_read)
            if later and any(_has_an_address(line, header.delimiter, url_place) for line in later):
                next(csv.reader([first, *later], reader.dialect, strict=True))
            yield f"line {header.line + lines_read + 1}", cells
            lines_read = reader.line_num
    except csv.Error as error:
        problem = _SEVERAL_LINES if reader.line_num > lines_read + 1 else str(error)
        raise BadRow(f"line {header.line + lines_read + 1}", problem) from None


def _has_an_address(line: str, delimiter: str, place: int) -> bool:
    return any(place < len(row) and _LOOKS_LIKE_AN_ADDRESS.match(row[place]) for row in _cells([line], delimiter))
