"""`status` as gauges, in Prometheus's text format."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from crawler.api.state import Phase, Status
from crawler.dates import to_seconds
from storage.records import RunRecord

KILLED = 137  # as a shell reports `kill -9`


class Gauge(NamedTuple):
    name: str
    help: str
    value: Callable[[Status, RunRecord | None], int | None]  # None leaves the site out


def _exit_code(status: Status, run: RunRecord | None) -> int | None:
    if run and run.exit is None:
        return None if status.state is Phase.RUNNING else KILLED
    return run.exit if run else None


def _timestamp(moment: str | None) -> int | None:
    return int(to_seconds(moment)) if moment else None


GAUGES = (
    Gauge("listed_urls", "URLs in the published sitemap.", lambda status, _: status.listed),
    Gauge("fetched_urls", "URLs that have been fetched.", lambda status, _: status.fetched),
    Gauge("queued_urls", "URLs in the queue.", lambda status, _: status.queued),
    Gauge("unchecked_urls", "URLs that wait for their first request.", lambda status, _: status.unchecked),
    Gauge("failed_urls", "URLs that gave an error or no answer.", lambda status, _: status.failed),
    Gauge("failing_urls", "URLs that failed temporarily.", lambda status, _: status.failing),
    Gauge("running", "1 while a run is going.", lambda status, _: int(status.state is Phase.RUNNING)),
    Gauge("last_run_exit_code", f"How the last run ended; {KILLED} if it was killed.", _exit_code),
    Gauge("last_run_requests", "Requests that the last run sent.", lambda _, run: run.requests if run else None),
    Gauge(
        "last_publication_timestamp_seconds",
        "When a run last published or confirmed the sitemap; 0 if none has.",
        lambda status, _: _timestamp(status.published_at) or 0,
    ),
    Gauge(
        "oldest_check_timestamp_seconds",
        "The oldest check of a published page.",
        lambda status, _: _timestamp(status.oldest_check_at),
    ),
)


def metric_lines(sites: Mapping[str, tuple[Status, RunRecord | None]], unreadable: Sequence[str]) -> Iterator[str]:
    readable = dict.fromkeys(sites, 1) | dict.fromkeys(unreadable, 0)
    yield from _lines("state_readable", "1 if the site has a state that can be read.", readable)
    for gauge in GAUGES:
        yield from _lines(gauge.name, gauge.help, {site: gauge.value(*standing) for site, standing in sites.items()})


def _lines(name: str, help: str, values: Mapping[str, int | None]) -> Iterator[str]:
    yield f"# HELP sitemap_crawl_{name} {help}"
    yield f"# TYPE sitemap_crawl_{name} gauge"
    for site, value in values.items():
        label = site.replace("\\", "\\\\").replace('"', '\\"')
        if value is not None:
            yield f'sitemap_crawl_{name}{{site="{label}"}} {value}'
