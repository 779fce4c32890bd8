"""What a run leaves on the screen."""

import math
from typing import TYPE_CHECKING

from crawler.api.state import Status
from crawler.audit.conclusion import Audit, Found
from crawler.checks.order import Lane
from crawler.cli.console import messages, say, show, wrapped
from crawler.cli.display import Display, clock
from crawler.config.sections import MAX_SECTIONS
from crawler.events import Finds
from crawler.lastmod.explanation import describe_template_change
from crawler.listing.alternates import describe_unchecked
from crawler.publish.publication import Publication
from crawler.publish.writer import Written
from crawler.sitemaps.problems import Severity
from crawler.text import plural, tally

if TYPE_CHECKING:
    from crawler.api.site_run import SiteResult  # slow to load, and `build` needs none of it

_FEW_URLS = 20
_LABEL_WIDTH = 12


def say_result(result: "SiteResult", display: Display, state_flags: str, site: str | None) -> None:
    """`site` heads the summary, in a job of several."""
    if site and not display.quiet:
        say(f"\n{site}", "bold")
    if isinstance(result.conclusion, Audit):
        _say_audit(result, result.conclusion, display, state_flags, site)
        return
    say_written(result.conclusion.written, display)
    if not display.quiet:
        _say_publication(result, result.conclusion)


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


def _say_publication(result: "SiteResult", publication: Publication) -> None:
    _say_work(result)
    if publication.left_out:
        _row("Left out", tally(publication.left_out))
    for finding in publication.junk:
        _row("Junk", *finding.sentences())
    if publication.changes:
        _row("Changes", ", ".join(f"{count:,} {change}" for change, count in publication.changes.items()))
    if publication.unconfirmed:
        pages = plural(publication.unconfirmed, "page")
        _row("In doubt", f"{pages} would have left, but a later check has to confirm that")
    if publication.unchecked_alternates:
        _row("hreflang", describe_unchecked(publication.unchecked_alternates))
    if publication.template:
        _row("Template", describe_template_change(publication.template))
    _row("Time", clock(result.seconds))
    if publication.left_out:
        say("`crawler why URL` explains any URL; `crawler report` shows what needs fixing.", "dim")


def _say_audit(result: "SiteResult", audit: Audit, display: Display, state_flags: str, site: str | None) -> None:
    if failing := result.status.failing:
        display.warn(f"{plural(failing, 'URL')} may work later. `crawler resume{state_flags}` tries again.")
    if display.quiet:
        if errors := [found for found in audit.found if found.kind.severity is Severity.ERROR]:
            _show_audit(audit, errors, site)
        return
    _say_work(result)
    _row("Time", clock(result.seconds))
    say("")
    _show_audit(audit, audit.found, site)
    if audit.found:
        say(f"Every finding, as CSV:  crawler findings{state_flags}", "dim")
        say(f"A page to read or send: crawler report{state_flags}", "dim")


def _show_audit(audit: Audit, found: list[Found], site: str | None) -> None:
    """An audit's findings are data, and go to standard output."""
    if site and found:
        show(site, "bold")
    for kind, total, examples in found:
        style = "bold red" if kind.severity is Severity.ERROR else "bold yellow"
        show(wrapped(f"{kind.title}: {total:,}  ({kind.severity} {kind.key})"), style)
        for line, form, stands_for in examples:
            if form:
                show(wrapped(f"{form} ×{stands_for:,}, such as", "  "))
            show(wrapped(line, "    " if form else "  ", "      "))
        if rest := total - sum(example.stands_for for example in examples):
            show(f"  and {rest:,} more", "dim")
    if found:
        show()
    verdict = f"{audit.sitemap.sentence} {audit.message}"
    show(wrapped(f"{site}: {verdict}" if site else verdict), "bold red" if audit.exit_code else "bold green")
    if audit.sitemap.aside:
        show(wrapped(audit.sitemap.aside), "dim")
    if audit.unchecked_alternates:
        show(wrapped(describe_unchecked(audit.unchecked_alternates)), "yellow")


def _say_work(result: "SiteResult") -> None:
    if result.finds:
        _say_checks(result.finds, result.status)
    else:
        _row("Fetched", f"{plural(result.status.fetched, 'URL')}, of which {result.status.failed:,} failed")
    if result.traffic.requests:
        _row("Requests", f"{result.traffic.requests:,} sent")
    for cause, seconds in result.traffic.seconds_slowed.items():
        if seconds >= 1:
            _row("Pace", f"set by the site for {clock(seconds)}, through {cause}")


def _say_checks(finds: Finds, status: Status) -> None:
    checked = finds.checked
    _row("Checked", f"{plural(checked.total(), 'URL')}: {tally(checked)}")
    _row("Found", str(finds))
    if status.queued:
        waiting = f"{plural(status.queued, 'URL')} in the queue"
        urls_a_run = checked[Lane.NEWS.label] + checked[Lane.BACKLOG.label]
        if urls_a_run and status.queued > _FEW_URLS:
            waiting += f", which takes {plural(math.ceil(status.queued / urls_a_run), 'more such run')} at least"
        _row("Waiting", waiting)
    if status.oldest_check_at and (stalest := checked[Lane.STALEST.label]):
        runs = plural(math.ceil(status.listed / stalest), "such run")
        _row("Reach", f"every page is checked within {runs}; the oldest check is of {status.oldest_check_at[:10]}")


def _row(label: str, *texts: str) -> None:
    lines = [wrapped(text, " " * _LABEL_WIDTH, is_a_log=not messages().is_terminal) for text in texts]
    say("\n".join(lines).lstrip(), "dim", f"  {label}".ljust(_LABEL_WIDTH))
