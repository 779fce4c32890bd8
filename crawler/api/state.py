"""Opening a stored crawl, and what can be said of it at a glance."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from crawler.config.options import Options, from_stored
from crawler.errors import CrawlFailed, StateInUse
from storage import queries
from storage.crawls import load_crawl
from storage.database import Database, StateBusy, StateError, is_in_use, reading, writing
from storage.records import FAILED, LISTABLE, QUEUED, VISITED, Crawl


@dataclass(frozen=True)
class Status:
    """A crawl's counts. `failed` includes broken links; `failing` is those of them that may pass."""

    site: str
    state: str  # running, paused or finished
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
def stored_crawl(path: Path, *, write: bool = False) -> Iterator[tuple[Database, Crawl, Options]]:
    with state_errors(), (writing if write else reading)(path) as db:
        crawl = load_crawl(db)
        if crawl is None:
            raise CrawlFailed(f"{path} holds no crawl yet. Start one with `crawler crawl URL`.")
        yield db, crawl, from_stored(crawl.options, folder_of_state(path))


def folder_of_state(path: Path) -> Path:
    return path.parent.resolve()


def status_of(db: Database, crawl: Crawl, running: bool = False) -> Status:
    counts = queries.count_states(db, crawl.walk)
    return Status(
        site=crawl.site,
        state="running" if running else "finished" if crawl.finished else "paused",
        fetched=sum(counts[state] for state in VISITED),
        queued=counts[QUEUED],
        listed=counts[LISTABLE] if crawl.listed is None else crawl.listed,
        failed=counts[FAILED],
        failing=sum(queries.count_failing(db, crawl.walk).values()),
        started_at=crawl.started_at,
        published_at=crawl.published_at,
    )


def read_status(path: Path) -> Status:
    with stored_crawl(path) as (db, crawl, _):
        return status_of(db, crawl, is_in_use(path))
