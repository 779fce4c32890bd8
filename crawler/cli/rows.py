"""Output for scripts: rows as CSV or JSON Lines. They stream, as there can be one for each of millions of URLs."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from crawler.cli.console import standard_output, text_output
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

    def write(rows: Iterable[NamedTuple]) -> None:
        with standard_output():  # a closed pipe ends the rows, but not what the command does after them
            if wants_jsonl(form, output):
                file.writelines(json.dumps(row._asdict()) + "\n" for row in rows)
            else:
                writer = csv.writer(file, lineterminator="\n")
                writer.writerow(columns)
                writer.writerows(map(_cell, row[: len(columns)]) for row in rows)

    with text_output(output, state_path, own_start) as file:
        yield write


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
