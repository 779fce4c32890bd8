"""Sitemaps from data, with no crawl."""

import sys
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path

from crawler.config.options import OutputOptions
from crawler.errors import UsageError
from crawler.sitemaps.entry import EntryLike
from crawler.sitemaps.lists import read_list
from crawler.sitemaps.merge import merged
from crawler.sitemaps.writer import Written, check_output, output_path, write_entries


def write_list(entries: Iterable[tuple[str, EntryLike]], output: OutputOptions) -> Written:
    check_output(output)
    with merged(entries) as checked:
        return write_entries(checked, output)


def build(source: str, output: OutputOptions) -> Written:
    """`-` is standard input."""
    if (path := output_path(output)) and path.resolve() == Path(source).resolve():
        raise UsageError(f"{source} is both the list and the output. Name another file with --output.")
    try:
        opened = nullcontext(sys.stdin.buffer) if source == "-" else Path(source).open("rb")  # noqa: SIM115
    except OSError as error:
        raise UsageError(f"Cannot read {source}: {error.strerror}.") from None
    with opened as file:
        return write_list(read_list(file, "standard input" if source == "-" else source), output)
