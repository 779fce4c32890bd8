"""The claim, submit, record loop. Only this thread touches the database."""

import queue
import shlex
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor

from crawler.crawling.fetcher import Fetcher
from crawler.crawling.loader import FetchResult
from crawler.crawling.recorder import Recorder
from crawler.crawling.rules import Admission
from crawler.events import Observer, Progress
from crawler.urls import traps
from storage.database import LOG_BYTES, Database, log_size, transaction
from storage.frontier import Frontier
from storage.records import FAILED, LISTABLE, QUEUED, VISITED, Page, Url

COMMIT_SECONDS = 0.2
SAMPLE_EVERY = 1000


class Walk:
    def __init__(self, db: Database, admission: Admission, fetcher: Fetcher, observer: Observer) -> None:
        self._db, self._admission, self._fetcher, self._observer = db, admission, fetcher, observer
        self._site, self._workers = admission.crawl.site, admission.options.workers
        recheck_after = admission.options.recheck_after
        recent_after = int(time.time() - recheck_after) if recheck_after else None
        self.frontier = Frontier(db, admission.crawl.walk, admission.state_of, recent_after)
        self._recorder = Recorder(db, self.frontier, admission, recent_after)
        self._in_flight: dict[int, tuple[Url, Page | None]] = {}
        self._done: queue.SimpleQueue[tuple[int, Future[FetchResult]]] = queue.SimpleQueue()
        self._since_sample = 0
        self._shapes: list[tuple[str | None, int]] = []
        self._warned: set[str] = set()

    def run(self, made: dict[str, FetchResult], max_listable: float, until: float) -> None:
        """Works until the queue is empty, `max_listable` is reached or the monotonic clock passes `until`.

        `made` holds visits that need no request, by path. Raises whatever stopped a worker.
        """
        pool = ThreadPoolExecutor(self._workers, "visit")
        try:
            working = True
            while working:
                self._fetcher.raise_if_stopped()  # a worker that hangs in a connect cannot say so
                with transaction(self._db):
                    commit_at = time.monotonic() + COMMIT_SECONDS
                    while working and time.monotonic() < commit_at:
                        wanted = self.frontier.counts[LISTABLE] < max_listable and commit_at < until
                        claimed = wanted and self._submit(pool, made)
                        working = claimed or bool(self._in_flight)
                        if self._in_flight:
                            self._collect(wait=not claimed or len(self._in_flight) > self._workers)
                self._report(max_listable)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _submit(self, pool: ThreadPoolExecutor, made: dict[str, FetchResult]) -> bool:
        """Keeps a short line of work before the pool, so that no worker waits for this thread."""
        waiting = self.frontier.counts[QUEUED] - len(self._in_flight)
        if waiting <= 0 or len(self._in_flight) > 2 * self._workers - 1:
            return False
        claimed = self.frontier.claim(3 * self._workers - len(self._in_flight), self._in_flight)
        for url, previous in claimed:
            if self._admission.is_barren(url.path):
                self.frontier.settle(url.id, traps.FACETS)
            elif url.path in made:
                self._record(url, previous, made.pop(url.path))
            elif not self._recorder.carry(url, previous):
                self._in_flight[url.id] = (url, previous)
                future = pool.submit(self._fetcher.fetch, url.path, self._recorder.usable(previous))
                future.add_done_callback(lambda done, url_id=url.id: self._done.put((url_id, done)))  # type: ignore[misc]
        return bool(claimed)

    def _collect(self, wait: bool) -> None:
        for _ in range(self._workers):
            try:
                url_id, future = self._done.get(wait, 0.1)
                visit = future.result()
            except queue.Empty:
                return
            except BaseException:
                self._db.commit()  # no page is half recorded here, so Ctrl-C or a pause need not lose the group
                raise
            self._record(*self._in_flight.pop(url_id), visit)
            wait = False

    def _record(self, url: Url, previous: Page | None, visit: FetchResult) -> None:
        page = self._recorder.record(url, previous, visit)
        outcome = page.failure or (f"{page.outcome}: {page.detail}" if page.status is None else page.outcome)
        self._observer.visited(self._site + url.path, visit.status, outcome)
        self._since_sample += 1

    def _report(self, max_listable: float) -> None:
        counts = self.frontier.counts
        fetched = sum(counts[state] for state in VISITED)
        remaining = int(max(0, min(counts[QUEUED], max_listable - counts[LISTABLE])))
        slowdown = self._fetcher.slowdown()
        self._observer.crawling(
            Progress(fetched, counts[QUEUED], counts[LISTABLE], counts[FAILED], remaining, slowdown)
        )
        if self._since_sample >= SAMPLE_EVERY:
            self._since_sample = 0
            self._watch_frontier()
            if log_size(self._db) > 4 * LOG_BYTES:
                self._warn_once(
                    "Another program is holding the state file open, so its -wal file grows until it lets go."
                )

    def _watch_frontier(self) -> None:
        """Speaks up when one URL shape has filled a growing queue three samples in a row."""
        sample = self.frontier.newest(200)
        shape, count = Counter(map(traps.shape_of, sample)).most_common(1)[0] if sample else (None, 0)
        self._shapes = [*self._shapes[-2:], (shape if count >= 160 else None, self.frontier.counts[QUEUED])]
        shapes, sizes = zip(*self._shapes, strict=True)
        if shape and shapes == (shape,) * 3 and sizes[0] < sizes[1] < sizes[2]:
            self._warn_once(
                "URLs of one shape keep filling the queue. If they are a trap and not pages, press Ctrl-C and resume "
                f"with:\n  --exclude {shlex.quote(shape)}"
            )

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self._observer.warn(message)
