"""The latest runs, as column charts."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from crawler.errors import CrawlPaused, PublishRefused
from crawler.report.charts import Tone
from storage import runs
from storage.database import Database

MAX_RUNS = 60


class Ending(NamedTuple):
    label: str
    tone: Tone


_FAILED = Ending("failed or stopped", Tone.PLAIN)
_ENDINGS = {
    0: Ending("published", Tone.GOOD),
    CrawlPaused.exit_code: Ending("paused", Tone.WARN),
    PublishRefused.exit_code: Ending("refused by the guard", Tone.BAD),
}


@dataclass(frozen=True)
class Series:
    title: str
    values: list[int | None]


@dataclass(frozen=True)
class History:
    """Each list has an item for each run, oldest first."""

    times: list[str]
    endings: list[Ending]
    series: list[Series]

    @property
    def tally(self) -> Counter[Ending]:
        return Counter(self.endings)


def history_of(db: Database) -> History | None:
    """None until there is something to compare."""
    latest = runs.latest_counts(db, MAX_RUNS)
    if len(latest) < 2:
        return None
    series = [
        Series("Pages listed", [run.listed for run in latest]),
        Series("Changes to the sitemap", [run.changed for run in latest]),
        Series("URLs that failed", [run.failed for run in latest]),
        Series("Requests", [run.requests for run in latest]),
        Series("Refused requests", [run.refused_requests for run in latest]),
    ]
    endings = [_FAILED if run.exit is None else _ENDINGS.get(run.exit, _FAILED) for run in latest]
    return History([run.started_at for run in latest], endings, series)
