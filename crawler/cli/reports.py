"""The commands that answer from the state file."""

import io
import json
import os
import shutil
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import IO, Annotated, Any

import typer

from crawler.api import indexnow
from crawler.api.state import read_status, stored_crawl
from crawler.cli.app import app, examples, state_path
from crawler.cli.console import show
from crawler.cli.display import Display
from crawler.cli.flags import takes
from crawler.config.options import Options, with_given
from crawler.errors import UsageError
from crawler.report.export import export_rows, write_csv, write_jsonl
from crawler.report.html import render_report
from crawler.report.why import Explanation, explain
from crawler.sitemaps.files import replacing
from storage import listings

_PANEL = "Look into a crawl"

AsJson = Annotated[bool, typer.Option("--json", metavar=" ", help="Print JSON.")]


class Format(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"


@app.command(rich_help_panel=_PANEL, epilog=examples("crawler status --json"))
@takes("db")
def status(as_json: AsJson = False, **given: Any) -> None:
    """Show progress and counts, even while a crawl runs."""
    values = asdict(read_status(state_path(given)))
    with _maybe_piped():
        if as_json:
            show(json.dumps(values))
            return
        for name, value in values.items():
            text = f"{value:,}" if isinstance(value, int) else value or "never"
            show(f"{name.removesuffix('_at').capitalize():<11}{text}")


@app.command(rich_help_panel=_PANEL, epilog=examples("crawler why https://example.com/pricing", "crawler why /pricing"))
@takes("db")
def why(
    url: Annotated[str, typer.Argument(metavar="URL", help="A URL in any spelling, or its path.")], **given: Any
) -> None:
    """Explain why a URL is listed or not."""
    with stored_crawl(state_path(given)) as stored:
        explanation = explain(*stored, url)
    with _maybe_piped():
        _show_explanation(explanation)


def _show_explanation(explanation: Explanation) -> None:
    show(explanation.url, "bold")
    show(explanation.verdict, "green" if explanation.listed else "yellow")
    show()
    width = max(40, shutil.get_terminal_size().columns - 15) if sys.stdout.isatty() else 10_000
    for label, lines in explanation.sections:
        wrapped = [
            part
            for line in lines
            for part in textwrap.wrap(line, width, break_long_words=False, break_on_hyphens=False)
        ]
        for number, line in enumerate(wrapped):
            show(f"{'' if number else label:<14}{line}")


@app.command(rich_help_panel=_PANEL, epilog=examples("crawler export -o urls.csv", "crawler export --format jsonl"))
@takes("db")
def export(
    form: Annotated[
        Format | None, typer.Option("--format", case_sensitive=False, help="Default: csv, or as the file ends.")
    ] = None,
    output: Annotated[str, typer.Option("-o", "--output", metavar="FILE", help="- is standard output.")] = "-",
    **given: Any,
) -> None:
    """Write a row for every known URL, with the reason for each one left out."""
    db = state_path(given)
    as_lines = form == Format.JSONL or (form is None and output.lower().endswith((".jsonl", ".ndjson", ".json")))
    with stored_crawl(db) as stored, _text_output(output, db) as file:
        (write_jsonl if as_lines else write_csv)(export_rows(*stored), file)


@app.command(rich_help_panel=_PANEL, epilog=examples("crawler report -o audit.html"))
@takes("db", "quiet")
def report(
    output: Annotated[
        str, typer.Option("-o", "--output", metavar="FILE", help="- is standard output.")
    ] = "report.html",
    **given: Any,
) -> None:
    """Write one HTML page of what needs mending, with charts."""
    db = state_path(given)
    with stored_crawl(db) as stored, _text_output(output, db) as file:
        file.write(render_report(*stored))
    if output != "-":
        Display(given["quiet"]).note(f"Wrote {output}.")


@app.command(rich_help_panel=_PANEL, epilog=examples("crawler changes --json"))
@takes("db")
def changes(as_json: AsJson = False, **given: Any) -> None:
    """List what the last crawl added to the sitemap, changed and removed."""
    path = state_path(given)
    with stored_crawl(path) as (db, crawl, _), _text_output("-", path) as file:
        for number, change in enumerate(listings.CHANGES):
            urls = (f"{crawl.published_root}{path}" for path in listings.changed_paths(db, crawl.first_run, change))
            if as_json:
                file.write(f'{"], " if number else "{"}"{change}": [')
                file.writelines(f"{', ' if at else ''}{json.dumps(url)}" for at, url in enumerate(urls))
            else:
                file.writelines(f"{change:<8}{url}\n" for url in urls)
        file.write("]}\n" if as_json else "")
        if not as_json and not any(listings.count_changes(db, crawl.first_run).values()):
            Display().note("The last crawl published no change.")


@app.command(rich_help_panel="Crawl", epilog=examples("crawler submit --key 0123456789abcdef"))
@takes("db", "Connection", "quiet")
def submit(
    key: Annotated[str, typer.Option("--key", metavar="KEY", help="Your IndexNow key.")],
    endpoint: Annotated[str, typer.Option("--endpoint", metavar="URL", help="Where to send them.")] = indexnow.ENDPOINT,
    key_location: Annotated[
        str | None, typer.Option("--key-location", metavar="URL", help="The key file, if it is not /KEY.txt.")
    ] = None,
    **given: Any,
) -> None:
    """Send IndexNow every published change that it has not had yet."""
    db, display = state_path(given), Display(given.pop("quiet"))
    if not indexnow.submit(db, key, endpoint, key_location, with_given(Options(), given), display):
        display.note("There is nothing new to send.")


@contextmanager
def _text_output(name: str, db: Path) -> Iterator[IO[str]]:
    if name != "-":
        if name.endswith(("/", ".gz")):
            raise UsageError(f"Cannot write {name}: name an uncompressed file, or pipe the output to gzip.")
        if Path(name).resolve() == db.resolve():
            raise UsageError(f"--output names the state file, {db}. Choose another.")
        with replacing(Path(name)) as binary:
            file = io.TextIOWrapper(binary, "utf-8", newline="")
            yield file
            file.detach()
    else:
        with _maybe_piped():
            yield sys.stdout


@contextmanager
def _maybe_piped() -> Iterator[None]:
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:  # as with `| head`, which is no failure
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
