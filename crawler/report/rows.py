"""Output for scripts: rows as CSV or JSON Lines, and the last crawl's changes as lines or JSON.

Everything streams, as there can be a row for each of millions of URLs.
"""

import csv
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO

from crawler.text import printable
from storage import listings
from storage.database import Database
from storage.listings import Change
from storage.records import Crawl


def start_of_rows(columns: Sequence[str]) -> str:
    """A pattern for the start of our own rows, in either format. Later releases add columns only at the end."""
    first = columns[:4]
    return ",".join(first) + r",|\{" + ".*, ".join(f'"{column}": ' for column in first)


def write_rows(columns: Sequence[str], rows: Iterable[Sequence[object]], file: IO[str], *, as_jsonl: bool) -> None:
    """For rows that have the same fields in either format."""
    if as_jsonl:
        write_jsonl((dict(zip(columns, row, strict=True)) for row in rows), file)
    else:
        write_csv(columns, rows, file)


def write_jsonl(rows: Iterable[Mapping[str, object]], file: IO[str]) -> None:
    for row in rows:
        file.write(json.dumps(row) + "\n")


def write_csv(columns: Sequence[str], rows: Iterable[Sequence[object]], file: IO[str]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(map(_cell, row[: len(columns)]) for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, list):  # of URLs, which hold no space
        value = " ".join(value)
    if not isinstance(value, str):
        return value
    # A spreadsheet runs a cell that starts so, and shows one that starts with an apostrophe as text.
    if value.lstrip().startswith(("=", "+", "-", "@")):
        return printable("'" + value)
    return printable(value)


def write_change_lines(db: Database, crawl: Crawl, file: IO[str]) -> int:
    """Writes what the last crawl added to the sitemap, changed and removed. Returns how many lines that took."""
    count = 0
    for change in Change:
        for url in _urls(db, crawl, change):
            file.write(f"{change:<8}{url}\n")
            count += 1
    return count


def write_changes_json(db: Database, crawl: Crawl, file: IO[str]) -> None:
    """Writes one object, with a list of URLs for each kind of change."""
    before_key = "{"
    for change in Change:
        file.write(f'{before_key}"{change}": [')
        before_url = ""
        for url in _urls(db, crawl, change):
            file.write(before_url + json.dumps(url))
            before_url = ", "
        file.write("]")
        before_key = ", "
    file.write("}\n")


def _urls(db: Database, crawl: Crawl, change: Change) -> Iterator[str]:
    for path in listings.changed_paths(db, crawl.first_run, change):
        yield f"{crawl.published_root}{path}"
