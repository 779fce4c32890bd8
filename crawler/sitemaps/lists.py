"""Reads a list of URLs as people save it: text, CSV, JSON or JSON Lines, in any usual encoding."""

import codecs
import csv
import gzip
import io
import itertools
import json
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import IO, Any

from crawler.errors import UsageError
from crawler.sitemaps.entry import EntryLike
from crawler.sitemaps.json_stream import json_values

Rows = Iterator[tuple[int, Any]]  # each with its line

_NAMES = {
    "url": "url loc address urls location link pageurl permalink uri page",
    "modified": "lastmod modified lastmodified lastmodifieddate datemodified modifieddate modifiedat updated updatedat "
    "lastupdated lastupdate lastchange lastchanged date",
    "priority": "priority",
    "changefreq": "changefreq changefrequency frequency",
    "lang": "lang hreflang",
    "listed": "listed",
    "alternate": "alternate alternates",
    "images": "images image",
    "videos": "videos video",
    "news": "news",
}
# The field that each column name stands for, and its rank among the names for that field.
_COLUMNS = {name: (field, rank) for field, names in _NAMES.items() for rank, name in enumerate(names.split())}
_NO_VALUE = {"", "-", "n/a", "#n/a", "na", "null", "none", "nan", "\\n"}
_TRUTH = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(("false", "no", "n", "0"), False)
_URL = re.compile(r"""["']?https?://""", re.I)
_HEAD_LINES = 50


def read_list(file: IO[bytes], name: str) -> Iterator[tuple[str, EntryLike]]:
    """Each row as an unchecked entry, with its position. The content decides the format. Raises UsageError."""
    with tempfile.TemporaryFile() as copy:
        try:
            source = io.BufferedReader(file)  # type: ignore[type-var]
            shutil.copyfileobj(gzip.GzipFile(fileobj=source) if source.peek(2)[:2] == b"\x1f\x8b" else source, copy)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise UsageError(f"{name} is a damaged gzip file.") from None
        text = io.TextIOWrapper(copy, _encoding(copy, name))
        line = 1
        try:
            for line, row in _rows(text, name):
                if (entry := _entry(row)) is not None:
                    yield f"{name}, line {line}", entry
        except json.JSONDecodeError as error:
            raise UsageError(f"{name}, line {error.lineno}: the JSON is malformed: {error.msg}.") from None
        except UsageError:
            raise
        except UnicodeError:
            raise UsageError(f"{name}, after line {line}: it is not {text.encoding} text. Save it as UTF-8.") from None
        except (csv.Error, ValueError) as error:
            raise UsageError(f"{name}, line {line}: {error}.") from None


def _encoding(file: IO[bytes], name: str) -> str:
    file.seek(0)
    start = file.read(200)
    file.seek(0)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UsageError(f"{name} is a workbook or an archive. Save the sheet as CSV.")
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if start.count(0) > len(start) / 3:
        return "utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"
    decoder, has_utf8 = codecs.getincrementaldecoder("utf-8")(), False
    try:
        while chunk := file.read(1 << 16):
            has_utf8 |= not decoder.decode(chunk).isascii()
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        if not has_utf8:  # a mix of the two is an error, not a guess
            return "cp1252"
    finally:
        file.seek(0)
    return "utf-8-sig"


def _rows(text: IO[str], name: str) -> Rows:
    start = text.read(4096).lstrip()
    text.seek(0)
    if start.startswith("<"):
        raise UsageError(f"{name} is XML or HTML, not a list. To validate a sitemap, use `crawler check`.")
    if start.startswith(("[", "{")):
        return json_values(text)
    head = list(itertools.islice(text, _HEAD_LINES))
    lines = (line.rstrip("\x1a") for line in itertools.chain(head, text))
    for number, line in enumerate(head):
        if _URL.match(line.strip()):
            break
        for delimiter in sorted("\t;,|", key=line.count, reverse=True):
            header = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            columns = _columns(header)
            if "url" in columns and not any(_URL.match(cell) for cell in header):
                if len(header) == 1 and not _URL.match("".join(head[number + 1 :]).lstrip() or "http://"):
                    break  # a title such as "URLs", above the real header
                rest = itertools.islice(lines, number + 1, None)
                if len(header) == 1:
                    return _plain(rest, number + 1)
                return _table(rest, number + 1, delimiter, columns, len(header))
    return _plain(lines, 0)


def _columns(header: list[str]) -> dict[str, int]:
    """Which column holds each field. Of two that could, the more usual name wins."""
    named = [(_COLUMNS.get(re.sub(r"\(.*\)|[^a-z]", "", cell.lower())), index) for index, cell in enumerate(header)]
    return {
        found[0]: index for found, index in sorted(((found, index) for found, index in named if found), reverse=True)
    }


def _plain(lines: Iterator[str], skipped: int) -> Rows:
    for number, line in enumerate(lines, skipped + 1):
        url = line.strip().strip("\ufeff\u200b").rstrip(",;").strip()
        if len(url) > 1 and url[0] == url[-1] == '"':
            url = url[1:-1].replace('""', '"').strip()
        if (
            re.search(r"\t|[,; ] *https?://|[,;] *(\d{4}-\d\d-\d\d|[01][.,]\d+)\b(?![^,;]*[/&])", url.partition("?")[0])
            or "\t" in url
        ):
            raise UsageError(
                f"Line {number} has several columns. Put a header above them, such as url,lastmod,priority."
            )
        if url and not url.startswith("#"):
            yield number, url


def _table(lines: Iterator[str], skipped: int, delimiter: str, columns: dict[str, int], width: int) -> Rows:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=False)
    number = skipped + 1
    single_line = [index for field, index in columns.items() if field != "images"]
    for cells in reader:
        if any(cell.strip() for cell in cells[width:]):
            raise UsageError(
                f"Line {number} has more cells than the header. Put quotes around a value with {delimiter!r} in it."
            )
        if any("\n" in cells[index].strip() for index in single_line if index < len(cells)):
            raise UsageError(f"Line {number} has a value that runs over several lines. Is a quote left open?")
        is_comment = cells and cells[0].startswith("#") and not any(map(_URL.match, cells))
        if (
            any(cell.strip() for cell in cells)
            and not is_comment
            and (cells[0][:1] in "h" or _columns(cells) != columns)
        ):
            row: dict[str, Any] = {field: cells[index] for field, index in columns.items() if index < len(cells)}
            yield number, row | {"images": row.get("images", "").replace("|", " ").split()}
        number = skipped + reader.line_num + 1


def _entry(row: Any) -> EntryLike | None:
    """None for a row of `crawler export` that is not listed. Keys that mean nothing here are passed over."""
    if not isinstance(row, Mapping):
        return row.strip() if isinstance(row, str) else row
    keys = list(row)
    fields = {field: row[keys[index]] for field, index in _cached_columns(tuple(keys)).items()}
    if "listed" in fields:
        listed = _TRUTH.get(str(fields["listed"]).strip().lower())
        if listed is None:
            raise ValueError(f"listed is {fields['listed']!r}, not true or false")
        if not listed:
            return None
        del fields["listed"]
    for field, value in fields.items():
        if isinstance(value, str):
            value = value.strip().removeprefix("'")
            fields[field] = None if value.lower() in _NO_VALUE and field != "lang" else value
    if isinstance(priority := fields.get("priority"), str):
        fields["priority"] = priority.replace(",", ".")
        if re.fullmatch(r"\d+(\.\d+)? ?%", fields["priority"]):
            fields["priority"] = float(fields["priority"][:-1]) / 100
    return fields


@lru_cache(maxsize=64)
def _cached_columns(keys: tuple[str, ...]) -> dict[str, int]:
    return _columns(list(keys))
