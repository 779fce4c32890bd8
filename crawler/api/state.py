"""Opening a stored crawl, and what can be said of it at a glance."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from crawler.config.options import AUDIT_DB, Options
from crawler.config.stored import from_stored
from crawler.errors import CrawlFailed, StateInUse
from crawler.events import Observer
from storage import queries
from storage.crawls import load_crawl
from storage.database import Database, is_in_use, reading, writing
from storage.errors import StateBusy, StateError
from storage.records import VISITED, Crawl, UrlState


class CrawlState(NamedTuple):
    db: Database
    crawl: Crawl
    options: Options


class Phase(StrEnum):
    RUNNING = "running"
    PAUSED = "paused"
    FINISHED = "finished"


@dataclass(frozen=True)
class Status:
    """A crawl's counts. `failed` includes broken links; `failing` is those of them that may pass."""

    site: str
    state: Phase
    fetched: int
    queued: int
    listed: int
    failed: int
    failing: int
    started_at: str | None
    published_at: str | None


@contextmanager
def state_errors() -> Iterator[None]:
    try:
        yield
    except StateBusy as error:
        raise StateInUse(str(error)) from error
    except StateError as error:
        raise CrawlFailed(str(error)) from error


@contextmanager
def open_for_reading(path: Path, observer: Observer) -> Iterator[CrawlState]:
    """With the options that the sitemap was published under, so that every answer agrees with it."""
    _check_audit_is_not_meant(path)
    with state_errors(), reading(path, observer.upgrading) as db:
        crawl = _crawl_in(db, path)
        yield CrawlState(db, crawl, from_stored(crawl.finalize_options or crawl.options, path))


@contextmanager
def open_for_writing(path: Path, observer: Observer) -> Iterator[CrawlState]:
    _check_audit_is_not_meant(path)
    with state_errors(), writing(path, observer.upgrading) as db:
        crawl = _crawl_in(db, path)
        yield CrawlState(db, crawl, from_stored(crawl.options, path))


def _check_audit_is_not_meant(path: Path) -> None:
    if path == Options().state_path and not path.exists() and Path(AUDIT_DB).exists():
        raise CrawlFailed(f"There is no crawl at {path}. For the audit in this folder, add --db {AUDIT_DB}.")


def check_purpose(stored: Crawl, options: Options, *, is_audit: bool) -> None:
    """Not even --fresh turns the one into the other, as a slip would cost a crawl's dates."""
    if stored.is_audit and not is_audit:
        raise CrawlFailed(f"{options.state_path} holds an audit, which never publishes. Name another file with --db.")
    if is_audit and not stored.is_audit:
        raise CrawlFailed(f"{options.state_path} holds a crawl, and an audit needs a file of its own. Change --db.")


def _crawl_in(db: Database, path: Path) -> Crawl:
    crawl = load_crawl(db)
    if crawl is None:
        raise CrawlFailed(f"{path} holds no crawl yet. Start one with `crawler crawl URL`.")
    return crawl


def current_status(state: CrawlState) -> Status:
    return status_of(state.db, state.crawl, running=is_in_use(state.options.state_path))


def status_of(db: Database, crawl: Crawl, *, running: bool = False) -> Status:
    counts = queries.count_states(db, crawl.walk)
    phase = Phase.FINISHED if crawl.finished else Phase.PAUSED
    return Status(
        site=crawl.site,
        state=Phase.RUNNING if running else phase,
        fetched=sum(counts[state] for state in VISITED),
        queued=counts[UrlState.QUEUED] + queries.count_held(db),
        listed=counts[UrlState.LISTABLE] if crawl.listed is None else crawl.listed,
        failed=counts[UrlState.FAILED],
        failing=sum(queries.count_failing(db, crawl.walk).values()),
        started_at=crawl.started_at,
        published_at=crawl.published_at,
    )
