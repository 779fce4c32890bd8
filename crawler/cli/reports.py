"""The commands that answer from the state file."""

import json
import math
import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from crawler.api.state import CrawlView, Phase, Status, current_status, open_job, seconds_since_publication
from crawler.cli import crawling
from crawler.cli.console import say, say_error, show, standard_output, text_output
from crawler.cli.display import Display
from crawler.cli.flags import STATE, command, job_of_stored_crawls, job_to_read, takes
from crawler.cli.metrics import metric_lines
from crawler.config.given import checked
from crawler.config.job import Job
from crawler.config.options import Group
from crawler.config.values import Duration
from crawler.errors import CrawlFailed, UsageError
from crawler.report.rows import (
    start_of_rows,
    write_change_lines,
    write_changes_json,
    write_csv,
    write_jsonl,
    write_rows,
)
from crawler.text import plural, tally
from storage.records import RunRecord
from storage.runs import last_run

if TYPE_CHECKING:
    from crawler.report.why import Explanation

_PANEL = "Look into a crawl"
_INDEXNOW = "https://api.indexnow.org/indexnow"

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
OutputFile = Annotated[
    str, typer.Option("-o", "--output", metavar="FILE", help="Where to write; - is standard output.")
]
BaselineFile = Annotated[
    Path | None,
    typer.Option("--baseline", metavar="FILE", help="Compare with what `crawler findings` wrote earlier."),
]


class RowSyntax(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"


RowFormat = Annotated[
    RowSyntax | None, typer.Option("--format", case_sensitive=False, help="Default: csv, or as the file ends.")
]


def wants_jsonl(form: RowSyntax | None, output: str) -> bool:
    return form is RowSyntax.JSONL if form else output.lower().endswith((".jsonl", ".ndjson", ".json"))


@contextmanager
def _every_site(job: Job) -> Iterator[list[CrawlView]]:
    """A site whose state cannot be read stops no other, and makes the command fail at its end."""
    with open_job(job, Display(job.common.options())) as (crawls, failures):
        for site, failure in failures.items():
            say_error(failure, site)
        if not crawls:
            raise typer.Exit(1)
        yield list(crawls.values())
    if failures:
        raise typer.Exit(1)


@contextmanager
def _one_site(flags: dict[str, Any], command: str) -> Iterator[CrawlView]:
    job = job_to_read(flags)
    job.only_site(command)
    with _every_site(job) as (view,):
        yield view


class StatusSyntax(StrEnum):
    TEXT = "text"
    JSON = "json"
    PROMETHEUS = "prometheus"


@command(_PANEL, "crawler status --json", "crawler status --max-age 2d", "crawler status --format prometheus")
@takes(*STATE)
def status(
    form: Annotated[
        StatusSyntax, typer.Option("--format", case_sensitive=False, help="How to print.")
    ] = StatusSyntax.TEXT,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
    max_age: Annotated[
        str | None, typer.Option("--max-age", metavar="TIME", help="Exit 1 unless a run published within this time.")
    ] = None,
    **flags: Any,
) -> None:
    """Show progress, counts and the last run, even while a crawl runs."""
    max_seconds = math.inf if max_age is None else checked("--max-age", Duration(), max_age)
    job = job_to_read(flags)
    with open_job(replace(job, others=()), Display(job.common.options())) as (crawls, failures):
        views = {site or view.crawl.site: view for site, view in crawls.items()}
        audited = {name for name, view in views.items() if view.crawl.is_audit}
        standings = {name: (current_status(view), last_run(view.db)) for name, view in views.items()}
        overdue = [name for name, view in views.items() if seconds_since_publication(view) > max_seconds]
    is_for_prometheus = form is StatusSyntax.PROMETHEUS and not as_json
    if is_for_prometheus:
        show("\n".join(metric_lines(standings, [str(site) for site in failures])))
    elif as_json or form is StatusSyntax.JSON:
        objects = [asdict(counts) | {"last_run": run and asdict(run)} for counts, run in standings.values()]
        show(json.dumps(objects if job.is_for_all else objects[0]))
    else:
        show("\n\n".join(_status_table(*standings[name], is_audit=name in audited) for name in standings))
    for site, failure in failures.items():
        say_error(failure, site)
    for name in overdue:
        late = CrawlFailed(f"No sitemap was published within {max_age}. The last run: {_in_words(*standings[name])}")
        say_error(late, name if job.is_for_all else None)
    is_told_by_a_gauge = is_for_prometheus and max_age is None
    raise typer.Exit(1 if overdue or (failures and not is_told_by_a_gauge) else 0)


def _status_table(counts: Status, run: RunRecord | None, *, is_audit: bool) -> str:
    values = asdict(counts)
    if is_audit:
        values = {("indexable" if name == "listed" else name): value for name, value in values.items()}
        del values["published_at"], values["oldest_check_at"]
    lines = []
    for name, value in values.items():
        label = name.removesuffix("_at").replace("_", " ").capitalize()
        text = f"{value:,}" if isinstance(value, int) else value
        lines.append(f"{label:<14}{text or 'never'}")
    return "\n".join([*lines, f"{'Last run':<14}{_in_words(counts, run)}"])


def _in_words(counts: Status, run: RunRecord | None) -> str:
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
    from crawler.report.why import explain, is_on_site

    with _every_site(job_to_read(flags)) as views:
        asked = [view for view in views if is_on_site(url, view.options.scope(view.crawl.site))]
        if len(views) > 1 and not asked:
            show(f"Not listed: it is on none of the crawled sites, {', '.join(view.crawl.site for view in views)}.")
            return
        explanations = [explain(*view, url) for view in asked or views]
    listed = {explanation.url for explanation in explanations if explanation.listed}  # sites may share a host
    for number, explanation in enumerate(one for one in explanations if one.listed or one.url not in listed):
        if number:
            show()
        _show_explanation(explanation)


def _show_explanation(explanation: "Explanation") -> None:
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

    job = job_to_read(flags)
    with _every_site(job) as views, text_output(output, views[0].options.state_path, start_of_rows(COLUMNS)) as file:
        as_jsonl = wants_jsonl(form, output)
        rows = (row for view in views for row in export_rows(*view, with_entries=as_jsonl, is_for_all=job.is_for_all))
        if as_jsonl:
            write_jsonl(map(as_object, rows), file)
        else:
            write_csv(COLUMNS, rows, file)


@command(_PANEL, "crawler findings -o findings.csv", "crawler findings --baseline last.csv --fail-on broken-link")
@takes(*STATE)
def findings(
    form: RowFormat = None,
    output: OutputFile = "-",
    fail_on: Annotated[
        list[str] | None,
        typer.Option("--fail-on", metavar="KIND,...", help="Exit 1 if there is a finding of one of these kinds."),
    ] = None,
    baseline: BaselineFile = None,
    **flags: Any,
) -> None:
    """Write a row for everything that needs fixing, or with --baseline for what is new."""
    from crawler.audit.baseline import Baseline
    from crawler.audit.findings import FindingRow, finding_rows, kinds_named
    from crawler.audit.site import JudgedCrawl

    gated = kinds_named(fail_on or ())
    counts: Counter[str] = Counter()
    if baseline and baseline.resolve() == Path(output).resolve():
        raise UsageError(f"{baseline} would be left with only the new findings. Name another --output.")

    def rows_of(view: CrawlView, display: Display) -> Iterator[FindingRow]:
        site = JudgedCrawl(*view)
        earlier = Baseline(baseline, site) if baseline else None
        noun = site.crawl.noun
        display.turn_to(site.crawl.site)
        if not site.crawl.finished:
            display.warn(f"The {noun} is unfinished, so there may be more findings.")
        elif site.unfetched:
            display.warn(f"The {noun} left {plural(site.unfetched, 'URL')} unfetched, so there may be more findings.")
        for kind in gated:
            if obstacle := kind.obstacle(site):
                display.warn(f"There can be no {kind.key} finding, as {obstacle}.")
        with finding_rows(site, earlier.is_new) if earlier else finding_rows(site) as (own_counts, rows):
            counts.update(own_counts)
            yield from rows
        if earlier:
            display.note(f"Against {baseline}: {earlier.conclude()}.")

    own_start = start_of_rows(FindingRow._fields)
    job = job_to_read(flags)
    with _every_site(job) as views, text_output(output, views[0].options.state_path, own_start) as file:
        display = Display(views[0].options, names_sites=len(views) > 1)
        rows = (row for view in views for row in rows_of(view, display))
        write_rows(FindingRow._fields, rows, file, as_jsonl=wants_jsonl(form, output))
    if failed := {kind.key: counts[kind.key] for kind in gated if counts[kind.key]}:
        raise CrawlFailed(f"{'New findings' if baseline else 'Findings'} that --fail-on names: {tally(failed)}.")


@command(_PANEL, "crawler report -o audit.html", 'crawler report --title "Acme, March" --baseline february.csv')
@takes(*STATE, "quiet")
def report(
    output: OutputFile = "report.html",
    title: Annotated[str | None, typer.Option("--title", metavar="TEXT", help="Default: the site's address.")] = None,
    baseline: BaselineFile = None,
    **flags: Any,
) -> None:
    """Write one HTML page of what needs fixing, with charts."""
    from crawler.report.html import REPORT_START, render_report

    with _one_site(flags, "report") as state, text_output(output, state.options.state_path, REPORT_START) as file:
        file.write(render_report(*state, title=title, baseline_file=baseline))
    if output != "-" and not flags["quiet"]:
        say(f"Wrote {output}.")


@command(_PANEL, "crawler changes --json")
@takes(*STATE)
def changes(as_json: AsJson = False, **flags: Any) -> None:
    """List what the last crawl added to the sitemap, changed and removed."""
    with _one_site(flags, "changes") as state, standard_output() as file:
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

    options = job_of_stored_crawls(flags).only_site("submit").given.options()
    display = Display(options)
    if not indexnow.submit(key, endpoint, key_location, options, display):
        display.note("There is nothing new to send.")
