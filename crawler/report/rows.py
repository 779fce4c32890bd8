"""Rows as CSV and as JSON Lines."""

import csv
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import IO

from crawler.text import printable


def start_of_rows(columns: Sequence[str]) -> str:
    """A pattern for either format. Later releases add columns only at the end."""
    first = columns[:4]
    return ",".join(first) + r",|\{" + ".*, ".join(f'"{column}": ' for column in first)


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
