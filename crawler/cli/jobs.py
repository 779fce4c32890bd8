"""Runs a job that crawls or publishes under the display, and says how it ended."""

import shlex
from collections.abc import Callable, Mapping
from typing import Any

import typer

from crawler.api import jobs
from crawler.api.jobs import JobResult
from crawler.audit.conclusion import Audit
from crawler.cli.display import Display
from crawler.cli.flags import STATE
from crawler.cli.signals import say_on_interrupt
from crawler.cli.summary import say_audit, say_publication
from crawler.config.given import Given
from crawler.errors import CrawlPaused, PublishRefused
from crawler.events import Observer
from crawler.publish.publication import Publication


def run_crawl(given: Given, flags: Mapping[str, Any]) -> None:
    _crawl_with(jobs.crawl_site, given, flags)


def run_audit(given: Given, flags: Mapping[str, Any]) -> None:
    _crawl_with(jobs.audit_site, given, flags)


def run_resume(given: Given, flags: Mapping[str, Any]) -> None:
    _crawl_with(jobs.resume, given, flags)


def run_finalize(given: Given) -> None:
    options = given.options()
    with Display(options.quiet, options.verbose) as display:
        result = jobs.finalize(given, display)
    say_publication(result.conclusion, result.status, result.traffic, display)


def _crawl_with(
    job: Callable[[Given, Observer], JobResult[Publication | Audit]], given: Given, flags: Mapping[str, Any]
) -> None:
    options = given.options()
    display = Display(options.quiet, options.verbose)
    which = _flags_for_the_same_state(flags)

    def how_to_continue() -> str:
        progress = display.meter.progress
        counts = f"{progress.fetched:,} fetched, {progress.queued:,} queued. " if progress else ""
        return f"{counts}The state is saved. To continue:\n  crawler resume{which}"

    say_on_interrupt(how_to_continue)
    try:
        with display:
            result = job(given, display)
    except CrawlPaused as pause:
        raise CrawlPaused(f"{pause}\n{how_to_continue()}") from None
    except PublishRefused as refusal:
        shortcut = f"To do that without crawling again:\n  crawler finalize --force{which}"
        raise PublishRefused(f"{refusal}\n{shortcut}") from None
    if isinstance(result.conclusion, Audit):
        say_audit(result.conclusion, result.status, result.traffic, display, which)
    else:
        say_publication(result.conclusion, result.status, result.traffic, display)
    raise typer.Exit(result.conclusion.exit_code)


def _flags_for_the_same_state(flags: Mapping[str, Any]) -> str:
    return "".join(f" --{name} {shlex.quote(flags[name])}" for name in STATE if flags[name])
