"""Keeps the record of a run in the state file, however it ends."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol, TypeVar

from crawler.api.state import CrawlState, state_errors
from crawler.dates import format_time, past_seconds
from crawler.errors import CrawlError, Interrupted, UsageError, shortages_explained
from crawler.net.traffic import Traffic
from crawler.text import printable
from storage import runs
from storage.database import Database
from storage.errors import explained
from storage.records import Crawl

_AFTER_A_SHORTAGE = "the state is saved, so raise the limit, or run `crawler resume` with fewer --workers"


class Conclusion(Protocol):
    """How a run that came to its end went."""

    @property
    def crawl(self) -> Crawl: ...

    @property
    def exit_code(self) -> int: ...

    @property
    def message(self) -> str: ...


End = TypeVar("End", bound=Conclusion, covariant=True)


def recorded(db: Database, path: Path, command: str, traffic: Traffic, job: Callable[[], End]) -> End:
    def end(exit_code: int, message: str) -> None:
        now = format_time(time.time())
        runs.end_run(db, exit_code, printable(message), now, traffic.requests, traffic.refused_requests)

    runs.begin_run(db, command, format_time(time.time()))
    try:
        with shortages_explained(_AFTER_A_SHORTAGE), state_errors(), explained(path, files=False):
            conclusion = job()
    except (CrawlError, UsageError) as error:
        end(error.exit_code, str(error))
        raise
    except Interrupted as interruption:
        end(interruption.exit_code, "Stopped.")
        raise
    except KeyboardInterrupt:
        end(130, "Stopped.")
        raise
    except Exception as error:
        end(1, repr(error))
        raise
    end(conclusion.exit_code, conclusion.message)
    return conclusion


def seconds_since_publication(state: CrawlState) -> float:
    """Infinite if there was none. --fresh makes a crawl forget its last one, and format 1 recorded no runs."""
    now = time.time()
    published_at = past_seconds(state.crawl.published_at or runs.last_success_at(state.db), now)
    return math.inf if published_at is None else now - published_at
