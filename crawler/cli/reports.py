"""The commands that answer from the state file."""

import json
import sys
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Annotated, Any

import typer

from crawler.api.state import open_job
from crawler.audit.site import JudgedCrawl
from crawler.cli import crawling
from crawler.cli.console import say, say_error, show, standard_output, text_output, wrapped
from crawler.cli.display import Display
from crawler.cli.flags import STATE, command, job_of_stored_crawls, job_to_read, takes
from crawler.cli.rows import OutputFile, RowFormat, row_output, wants_jsonl
from crawler.cli.status import PANEL
from crawler.config.job import Job
from crawler.config.options import Group
from crawler.errors import CrawlFailed, UsageError
from crawler.text import plural, tally
from storage.listings import Change, changed_paths, count_changes

_INDEXNOW = "https://api.indexnow.org/indexnow"
_LABEL_WIDTH = 14

BaselineFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Compare with what `crawler findings` wrote earlier.")
]


@contextmanager
def _every_site(job: Job, output: str = "-") -> Iterator[list[JudgedCrawl]]:
    """A site whose state cannot be read fails the command at its end, or at once if a file would lose its rows."""
    with open_job(job, Display(job.common.options())) as (crawls, failures):
        for name, failure in failures.items():
            say_error(failure, name)
        if crawls and failures and output != "-":
            raise CrawlFailed(f"{output} is not written, as it would lack a site. Use --site, or standard output.")
        if not crawls:
            raise typer.Exit(1)
        yield list(crawls.values())
    if failures:
        raise typer.Exit(1)


@command(PANEL, "crawler why https://example.com/pricing", "crawler why /pricing")
@takes(*STATE)
def why(url: Annotated[str, typer.Argument(metavar="URL", help="Any form of a URL, or a path.")], **flags: Any) -> None:
    """Explain why a URL is listed or not."""
    from crawler.report.why import explain, is_on_site

    with _every_site(job_to_read(flags)) as sites:
        asked = [site for site in sites if is_on_site(url, site)]
        if len(sites) > 1 and not asked:
            show(f"Not listed: it is on none of the crawled sites, {', '.join(site.crawl.site for site in sites)}.")
            return
        explanations = [explain(site, url) for site in asked or sites]
    listed = {explanation.url for explanation in explanations if explanation.listed}  # sites may share a host
    for number, explanation in enumerate(one for one in explanations if one.listed or one.url not in listed):
        if number:
            show()
        show(explanation.url, "bold")
        show(explanation.verdict, "green" if explanation.listed else "yellow")
        show()
        for label, lines in explanation.sections.items():
            for line in lines:
                show(wrapped(line, label.ljust(_LABEL_WIDTH), " " * _LABEL_WIDTH, is_a_log=not sys.stdout.isatty()))
                label = ""


@command(PANEL, "crawler export -o urls.csv", "crawler export --format jsonl")
@takes(*STATE)
def export(form: RowFormat = None, output: OutputFile = "-", **flags: Any) -> None:
    """Write a row for every known URL, with the reason for each one left out."""
    from crawler.report.export import COLUMNS, export_rows

    job = job_to_read(flags)
    as_jsonl = wants_jsonl(form, output)
    with _every_site(job, output) as sites, row_output(output, form, COLUMNS, sites[0].options.state_path) as write:
        write(row for site in sites for row in export_rows(site, with_entries=as_jsonl, is_for_all=job.is_for_all))


@command(PANEL, "crawler findings -o findings.csv", "crawler findings --baseline last.csv --fail-on broken-link")
@takes(*STATE)
def findings(
    form: RowFormat = None,
    output: OutputFile = "-",
    fail_on: Annotated[
        list[str] | None, typer.Option(metavar="KIND,...", help="Exit 1 if there is a finding of one of these kinds.")
    ] = None,
    baseline: BaselineFile = None,
    **flags: Any,
) -> None:
    """Write a row for everything that needs fixing, or with --baseline for what is new."""
    from crawler.audit.baseline import Baseline
    from crawler.audit.findings import FindingRow, finding_rows, kinds_named

    gated = kinds_named(fail_on or ())
    counts: Counter[str] = Counter()
    if baseline and baseline.resolve() == Path(output).resolve():
        raise UsageError(f"{baseline} would be left with only the new findings. Name another --output.")

    def rows_of(site: JudgedCrawl, display: Display) -> Iterator[FindingRow]:
        earlier = Baseline(baseline, site) if baseline else None
        display.turn_to(site.crawl.site)
        if not site.crawl.finished or site.unfetched:
            gap = f"left {plural(site.unfetched, 'URL')} unfetched" if site.crawl.finished else "is unfinished"
            display.warn(f"The {site.crawl.noun} {gap}, so there may be more findings.")
        for kind in gated:
            if obstacle := kind.obstacle(site):
                display.warn(f"There can be no {kind.key} finding, as {obstacle}.")
        with finding_rows(site, earlier) as (own_counts, rows):
            counts.update(own_counts)
            yield from rows
        if earlier:
            display.note(f"Against {baseline}: {earlier.conclude()}.")

    with _every_site(job_to_read(flags), output) as sites:
        display = Display(sites[0].options, names_sites=len(sites) > 1)
        rows = (row for site in sites for row in rows_of(site, display))
        with row_output(output, form, FindingRow._fields, sites[0].options.state_path) as write:
            write(rows)
        if gated:
            deque(rows, maxlen=0)  # a closed pipe must not hide a later site's findings
    if failed := {kind.key: counts[kind.key] for kind in gated if counts[kind.key]}:
        raise CrawlFailed(f"{'New findings' if baseline else 'Findings'} that --fail-on names: {tally(failed)}.")


@command(PANEL, "crawler report -o audit.html", 'crawler report --title "Acme, March" --baseline february.csv')
@takes(*STATE, "quiet")
def report(
    output: OutputFile = "report.html",
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="Default: the site's address.")] = None,
    baseline: BaselineFile = None,
    **flags: Any,
) -> None:
    """Write one HTML page of what needs fixing, with charts."""
    from crawler.report.html import REPORT_START, render_report

    job = job_to_read(flags)
    job.only_site("report")
    with _every_site(job) as (site,), text_output(output, site.options.state_path, REPORT_START) as file:
        file.write(render_report(site, title=title, baseline_file=baseline))
    if output != "-" and not flags["quiet"]:
        say(f"Wrote {output}, of the {site.crawl.noun} in {site.options.state_path}.")


@command(PANEL, "crawler changes --json")
@takes(*STATE)
def changes(as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False, **flags: Any) -> None:
    """List what the last crawl added to the sitemap, changed and removed."""
    job = job_to_read(flags)
    job.only_site("changes")
    with _every_site(job) as (site,), standard_output() as file:
        db, crawl = site.db, site.crawl
        paths = {change: changed_paths(db, crawl.first_run, change) for change in Change}
        if as_json:
            _stream_as_json(crawl.published_root or "", paths, file)
        elif any(count_changes(db, crawl.first_run).values()):
            file.writelines(f"{change:<8}{crawl.published_root}{path}\n" for change in paths for path in paths[change])
        else:
            say("The last crawl published no change.")


def _stream_as_json(root: str, paths: Mapping[Change, Iterator[str]], file: IO[str]) -> None:
    """Writes one object, with a list of URLs for each kind of change."""
    before_key = "{"
    for change in paths:
        file.write(f'{before_key}"{change}": [')
        for number, path in enumerate(paths[change]):
            file.write((", " if number else "") + json.dumps(root + path))
        before_key = "], "
    file.write("]}\n")


@command(crawling.PANEL, "crawler submit --key 0123456789abcdef")
@takes(*STATE, Group.CONNECTION, "quiet", but=["allow_host"])
def submit(
    key: Annotated[str, typer.Option("--key", metavar="KEY", help="Your IndexNow key.")],
    endpoint: Annotated[str, typer.Option(metavar="URL", help="The IndexNow endpoint.")] = _INDEXNOW,
    key_location: Annotated[str | None, typer.Option(metavar="URL", help="The key file, if not /KEY.txt.")] = None,
    **flags: Any,
) -> None:
    """Send IndexNow every published change that it has not had yet."""
    from crawler.api import indexnow

    options = job_of_stored_crawls(flags).only_site("submit").given.options()
    display = Display(options)
    if not indexnow.submit(key, endpoint, key_location, options, display):
        display.note("There is nothing new to send.")
