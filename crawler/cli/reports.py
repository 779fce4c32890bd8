"""The commands that answer from the state file."""

import json
import shutil
import sys
import textwrap
from contextlib import AbstractContextManager
from dataclasses import asdict
from enum import StrEnum
from typing import Annotated, Any

import typer

from crawler.api.state import CrawlView, Phase, Status, current_status, open_for_reading, seconds_since_publication
from crawler.cli import crawling
from crawler.cli.console import say, show, standard_output, text_output, warn
from crawler.cli.display import Display
from crawler.cli.flags import STATE, command, given_for_stored_crawl, takes
from crawler.config.given import checked
from crawler.config.options import Group
from crawler.config.values import Duration
from crawler.errors import CrawlFailed
from crawler.report.rows import start_of_rows, write_change_lines, write_changes_json, write_csv, write_jsonl
from crawler.text import plural, tally
from storage.records import RunRecord
from storage.runs import last_run

_PANEL = "Look into a crawl"
_INDEXNOW = "https://api.indexnow.org/indexnow"

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
OutputFile = Annotated[
    str, typer.Option("-o", "--output", metavar="FILE", help="Where to write; - is standard output.")
]


class RowSyntax(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"


RowFormat = Annotated[
    RowSyntax | None, typer.Option("--format", case_sensitive=False, help="Default: csv, or as the file ends.")
]


def _wants_jsonl(form: RowSyntax | None, output: str) -> bool:
    return form is RowSyntax.JSONL if form else output.lower().endswith((".jsonl", ".ndjson", ".json"))


def _opened(flags: dict[str, Any]) -> AbstractContextManager[CrawlView]:
    options = given_for_stored_crawl(flags).options()
    return open_for_reading(options.state_path, Display(options))


@command(_PANEL, "crawler status --json", "crawler status --max-age 2d")
@takes(*STATE)
def status(
    as_json: AsJson = False,
    max_age: Annotated[
        str | None, typer.Option("--max-age", metavar="TIME", help="Exit 1 unless a run published within this time.")
    ] = None,
    **flags: Any,
) -> None:
    """Show progress, counts and the last run, even while a crawl runs."""
    max_seconds = None if max_age is None else checked("--max-age", Duration(), max_age)
    with _opened(flags) as state:
        counts = current_status(state)
        run = last_run(state.db)
        age = seconds_since_publication(state)
    if as_json:
        show(json.dumps(asdict(counts) | {"last_run": run and asdict(run)}))
    else:
        _show_status(counts, run)
    if max_seconds is not None and age > max_seconds:
        raise CrawlFailed(f"No sitemap was published within {max_age}. The last run: {_in_words(run, counts)}")


def _show_status(counts: Status, run: RunRecord | None) -> None:
    for name, value in asdict(counts).items():
        label = name.removesuffix("_at").replace("_", " ").capitalize()
        text = f"{value:,}" if isinstance(value, int) else value
        show(f"{label:<14}{text or 'never'}")
    show(f"{'Last run':<14}{_in_words(run, counts)}")


def _in_words(run: RunRecord | None, counts: Status) -> str:
    if run is None:
        return "none is on record."
    began = f"{run.command} at {run.started_at}, {plural(run.requests, 'request')}"
    if run.exit is not None:
        return f"{began}, exit {run.exit}. {run.message}"
    return f"{began}, still running." if counts.state is Phase.RUNNING else f"{began}, killed."


@command(_PANEL, "crawler why https://example.com/pricing", "crawler why /pricing")
@takes(*STATE)
def why(
    url: Annotated[str, typer.Argument(metavar="URL", help="A URL in any form, or its path.")], **flags: Any
) -> None:
    """Explain why a URL is listed or not."""
    from crawler.report.why import explain

    with _opened(flags) as state:
        explanation = explain(*state, url)
    show(explanation.url, "bold")
    show(explanation.verdict, "green" if explanation.listed else "yellow")
    show()
    width = max(40, shutil.get_terminal_size().columns - 15) if sys.stdout.isatty() else 10_000
    for label, lines in explanation.sections:
        for line in lines:
            for part in textwrap.wrap(line, width, break_long_words=False, break_on_hyphens=False):
                show(f"{label:<14}{part}")
                label = ""


@command(_PANEL, "crawler export -o urls.csv", "crawler export --format jsonl")
@takes(*STATE)
def export(form: RowFormat = None, output: OutputFile = "-", **flags: Any) -> None:
    """Write a row for every known URL, with the reason for each one left out."""
    from crawler.report.export import COLUMNS, as_object, export_rows

    with _opened(flags) as state, text_output(output, state.options.state_path, start_of_rows(COLUMNS)) as file:
        if _wants_jsonl(form, output):
            write_jsonl(map(as_object, export_rows(*state, with_entries=True)), file)
        else:
            write_csv(COLUMNS, export_rows(*state), file)


@command(_PANEL, "crawler findings -o findings.csv", "crawler findings --fail-on broken-link,redirect-chain")
@takes(*STATE)
def findings(
    form: RowFormat = None,
    output: OutputFile = "-",
    fail_on: Annotated[
        list[str] | None,
        typer.Option("--fail-on", metavar="KIND,...", help="Exit 1 if there is a finding of one of these kinds."),
    ] = None,
    **flags: Any,
) -> None:
    """Write a row for everything that needs fixing, with the pages that link to it."""
    from crawler.audit.findings import FindingRow, finding_rows, kinds_named
    from crawler.audit.site import JudgedCrawl

    gated = kinds_named(fail_on or ())
    own_start = start_of_rows(FindingRow._fields)
    with _opened(flags) as state, text_output(output, state.options.state_path, own_start) as file:
        site = JudgedCrawl(*state)
        if not site.crawl.finished:
            warn("The crawl is unfinished, so there may be more findings.")
        elif site.unfetched:
            warn(f"The crawl left {plural(site.unfetched, 'URL')} unfetched, so there may be more findings.")
        for kind in gated:
            if obstacle := kind.obstacle(site):
                warn(f"There can be no {kind.key} finding, as {obstacle}.")
        with finding_rows(site) as (counts, rows):
            if _wants_jsonl(form, output):
                write_jsonl(map(FindingRow._asdict, rows), file)
            else:
                write_csv(FindingRow._fields, rows, file)
    if failed := {kind.key: counts[kind.key] for kind in gated if counts[kind.key]}:
        raise CrawlFailed(f"Findings that --fail-on names: {tally(failed)}.")


@command(_PANEL, "crawler report -o audit.html")
@takes(*STATE, "quiet")
def report(output: OutputFile = "report.html", **flags: Any) -> None:
    """Write one HTML page of what needs fixing, with charts."""
    from crawler.report.html import REPORT_START, render_report

    with _opened(flags) as state, text_output(output, state.options.state_path, REPORT_START) as file:
        file.write(render_report(*state))
    if output != "-" and not flags["quiet"]:
        say(f"Wrote {output}.")


@command(_PANEL, "crawler changes --json")
@takes(*STATE)
def changes(as_json: AsJson = False, **flags: Any) -> None:
    """List what the last crawl added to the sitemap, changed and removed."""
    with _opened(flags) as state, standard_output() as file:
        if as_json:
            write_changes_json(state.db, state.crawl, file)
        elif not write_change_lines(state.db, state.crawl, file):
            say("The last crawl published no change.")


@command(crawling.PANEL, "crawler submit --key 0123456789abcdef")
@takes(*STATE, Group.CONNECTION, "quiet", but=("allow_host",))
def submit(
    key: Annotated[str, typer.Option("--key", metavar="KEY", help="Your IndexNow key.")],
    endpoint: Annotated[str, typer.Option("--endpoint", metavar="URL", help="The IndexNow endpoint.")] = _INDEXNOW,
    key_location: Annotated[
        str | None, typer.Option("--key-location", metavar="URL", help="The key file, if it is not /KEY.txt.")
    ] = None,
    **flags: Any,
) -> None:
    """Send IndexNow every published change that it has not had yet."""
    from crawler.api import indexnow

    options = given_for_stored_crawl(flags).options()
    display = Display(options)
    if not indexnow.submit(key, endpoint, key_location, options, display):
        display.note("There is nothing new to send.")
