"""Output for scripts: rows as CSV or JSON Lines. They stream, as there can be one for each of millions of URLs."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import IO, Annotated, NamedTuple

import typer

from crawler.cli.console import text_output
from crawler.text import printable


class RowSyntax(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"


OutputFile = Annotated[
    str, typer.Option("-o", "--output", metavar="FILE", help="Where to write; - is standard output.")
]
RowFormat = Annotated[
    RowSyntax | None, typer.Option("--format", case_sensitive=False, help="Default: csv, or as the file ends.")
]


def wants_jsonl(form: RowSyntax | None, output: str) -> bool:
    return form is RowSyntax.JSONL if form else output.lower().endswith((".jsonl", ".ndjson", ".json"))


@contextmanager
def row_output(
    output: str, form: RowSyntax | None, columns: Sequence[str], state_path: Path
) -> Iterator[Callable[[Iterable[NamedTuple]], None]]:
    """Gives the function that writes all rows. CSV has the first fields of each row, which `columns` names."""
    first = columns[:4]  # by which our own files are known, as later releases add columns only at the end
    own_start = ",".join(first) + r",|\{" + ".*, ".join(f'"{column}": ' for column in first)
    with text_output(output, state_path, own_start) as file:
        yield partial(_write_jsonl, file) if wants_jsonl(form, output) else partial(_write_csv, file, columns)


def _write_jsonl(file: IO[str], rows: Iterable[NamedTuple]) -> None:
    for row in rows:
        file.write(json.dumps(row._asdict()) + "\n")


def _write_csv(file: IO[str], columns: Sequence[str], rows: Iterable[NamedTuple]) -> None:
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
    is_a_formula = value.lstrip().startswith(("=", "+", "-", "@"))
    return printable("'" + value if is_a_formula else value)
