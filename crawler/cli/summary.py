"""What a run leaves on the screen."""

from crawler.api.state import Status
from crawler.audit.conclusion import Audit, Found
from crawler.cli.console import say, show
from crawler.cli.display import Display
from crawler.cli.meter import clock
from crawler.cli.streams import standard_output
from crawler.config.sections import MAX_SECTIONS
from crawler.lastmod.edits import describe_template_change
from crawler.net.traffic import Traffic
from crawler.publish.publication import Publication
from crawler.publish.writer import Written
from crawler.sitemaps.problems import Severity
from crawler.text import plural, tally


def say_written(written: Written, display: Display) -> None:
    if written.over_limits:
        display.warn(
            "This file is past the protocol's limits (50,000 URLs, 50 MB, 1,000 news entries), "
            "so search engines may refuse it."
        )
    if written.empty_sections:
        names = ", ".join(written.empty_sections)
        display.warn(f"No URL is in --section {names}. A pattern is searched in the whole URL; the first match wins.")
    if written.sections_past_the_limit:
        smallest = plural(written.sections_past_the_limit, "smallest section")
        display.warn(f"There can be {MAX_SECTIONS} sections, so the URLs of the {smallest} are with the rest.")
    if display.quiet:
        return
    where = str(written.paths[-1]) if written.paths else "standard output"
    parts = f", an index of {plural(len(written.paths) - 1, 'part')}" if written.index_base_url else ""
    urls = plural(written.urls, "URL")
    if written.changed:
        say(f"Wrote {urls} to {where}{parts}.", "bold green")
    else:
        say(f"Nothing to rewrite: {where} has the same {urls}{parts}.", "bold green")
    if written.index_base_url:
        _row("Parts at", f"{written.index_base_url}/ (--index-base-url changes this)")
    if any(written.urls_by_section):
        sections = sorted(written.urls_by_section.items(), key=lambda section: not section[0])
        _row("Sections", ", ".join(f"{name or 'the rest'} ({count:,})" for name, count in sections))


def say_publication(publication: Publication, status: Status, traffic: Traffic, display: Display) -> None:
    say_written(publication.written, display)
    if display.quiet:
        return
    _say_work(status, traffic)
    if publication.left_out:
        _row("Left out", tally(publication.left_out))
    for finding in publication.junk:
        first, *more = finding.sentences()
        _row("Junk", first)
        for line in more:
            _row("", line)
    if publication.changes:
        _row("Changes", ", ".join(f"{count:,} {change}" for change, count in publication.changes.items()))
    if publication.template:
        _row("Template", describe_template_change(publication.template))
    _row("Time", clock(display.meter.elapsed))
    if publication.left_out:
        say("`crawler why URL` explains any URL; `crawler report` shows what needs fixing.", "dim")


def say_audit(audit: Audit, status: Status, traffic: Traffic, display: Display, state_flags: str) -> None:
    """The result is data, and goes to standard output."""
    if status.failing:
        display.warn(f"{plural(status.failing, 'URL')} may work later. `crawler resume{state_flags}` tries again.")
    if display.quiet:
        found = [one for one in audit.found if one.kind.severity is Severity.ERROR]
    else:
        found = audit.found
        _say_work(status, traffic)
        _row("Time", clock(display.meter.elapsed))
        say("")
    if found or not display.quiet:
        _show_audit(audit, found)
    if audit.found and not display.quiet:
        say(f"`crawler findings{state_flags}` lists them all; `crawler report{state_flags}` writes a page.", "dim")


def _show_audit(audit: Audit, found: list[Found]) -> None:
    with standard_output():
        for kind, total, examples in found:
            style = "bold red" if kind.severity is Severity.ERROR else "bold yellow"
            show(f"{kind.title}: {total:,}  ({kind.severity} {kind.key})", style)
            for url, detail, related in examples:
                line = f"  {url}  {detail}" + (f" -> {related}" if related else "")
                show(line.replace("\n", " "))
            if total > len(examples):
                show(f"  and {total - len(examples):,} more", "dim")
        if found:
            show()
        show(f"{audit.sitemap.sentence} {audit.message}", "bold red" if audit.exit_code else "bold green")


def _say_work(status: Status, traffic: Traffic) -> None:
    _row("Fetched", f"{plural(status.fetched, 'URL')}, of which {status.failed:,} failed")
    if traffic.requests:
        _row("Requests", f"{traffic.requests:,} sent")
    for cause, seconds in traffic.seconds_slowed.items():
        if seconds >= 1:
            _row("Pace", f"set by the site for {clock(seconds)}, through {cause}")


def _row(label: str, text: str) -> None:
    say(text, "dim", f"  {label:<10}")
