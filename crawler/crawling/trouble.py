"""Warns, once each, of what the user may want to act on while a pass is still running."""

import shlex

from crawler.crawling.loader import FetchResult
from crawler.events import Observer
from crawler.junk.queue_watch import SAMPLE_SIZE, QueueWatch
from crawler.net.failures import FailureKind
from storage.database import LOG_BYTES, Database, log_size
from storage.frontier import Frontier
from storage.records import UrlState

SAMPLE_EVERY = 1000

_MAX_WARNINGS = 10


class TroubleWatch:
    def __init__(self, db: Database, frontier: Frontier, observer: Observer) -> None:
        self._db = db
        self._frontier = frontier
        self._observer = observer
        self._queue_watch = QueueWatch()
        self._recorded_since_sample = 0
        self._warnings: set[str] = set()

    def note_recorded(self, result: FetchResult) -> None:
        self._recorded_since_sample += 1
        if result.failure and result.failure.kind is FailureKind.OUT_OF_MEMORY:
            self._warn_once(
                "Out of memory for some pages, which have failed: raise the limit, or run `crawler resume` with "
                "fewer --workers."
            )
        if result.not_loaded and len(self._warnings) < _MAX_WARNINGS:
            self._warn_once(f"A page was rendered without all that it asks for: {result.not_loaded}.")

    def sample_if_due(self) -> None:
        if self._recorded_since_sample < SAMPLE_EVERY:
            return
        self._recorded_since_sample %= SAMPLE_EVERY
        sample = self._frontier.last_in_queue(SAMPLE_SIZE)
        if shape := self._queue_watch.flooding_shape(sample, self._frontier.counts[UrlState.QUEUED]):
            self._warn_once(
                "URLs of one shape keep filling the queue. If they are a trap and not pages, press Ctrl-C and resume "
                f"with:\n  --exclude {shlex.quote(shape)}"
            )
        if log_size(self._db) > 4 * LOG_BYTES:
            self._warn_once("Another program is holding the state file open, so its -wal file grows until it lets go.")

    def _warn_once(self, message: str) -> None:
        if message not in self._warnings:
            self._warnings.add(message)
            self._observer.warn(message)
