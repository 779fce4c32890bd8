"""Parsing in worker processes, each of which a thread of its own feeds."""

import threading
from collections import deque
from concurrent.futures import BrokenExecutor, Future
from contextlib import closing, suppress
from typing import NamedTuple

from crawler.crawling.worker_process import WorkerProcess
from crawler.parse.body import UnparsedPage, parse_each
from crawler.parse.page import ParsedPage

# A call to a process costs half as much as parsing a small page, so those that are waiting go together.
_BATCH_BYTES = 300_000
_MAX_STARTS = 3  # by each thread


class _Job(NamedTuple):
    page: UnparsedPage
    result: Future[ParsedPage | None]


class ParsePool:
    def __init__(self, processes: int) -> None:
        self.is_ready = False  # a process has started, and has loaded the parser
        self.pages_in_hand = 0
        self._jobs: deque[_Job] = deque()
        self._changed = threading.Condition()
        self._feeders = processes  # that have not given up
        self._is_closed = False
        for _ in range(processes):
            threading.Thread(target=self._feed_processes, name="parse-feeder", daemon=True).start()

    def parse(self, page: UnparsedPage) -> ParsedPage | None:
        """None if anything went wrong. The caller then parses it, and meets any error that is the page's own."""
        job = _Job(page, Future())
        with self._changed:
            if not self._feeders:
                return None
            self._jobs.append(job)
            self.pages_in_hand += 1
            self._changed.notify()
        parsed = job.result.result()
        with self._changed:
            self.pages_in_hand -= 1
        return parsed

    def close(self) -> None:
        """It does not wait for the processes to end."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def _feed_processes(self) -> None:
        for _ in range(_MAX_STARTS):
            if not self._is_closed:
                # The system may have no semaphores, or no room for another process or thread.
                with suppress(Exception), closing(WorkerProcess()) as process:
                    process.call(parse_each, [])
                    self.is_ready = True
                    self._feed(process)
        with self._changed:
            self._feeders -= 1
            while self._jobs and not self._feeders:
                self._jobs.popleft().result.set_result(None)

    def _feed(self, process: WorkerProcess) -> None:
        while batch := self._next_batch():
            results: list[ParsedPage | None] = [None] * len(batch)
            try:
                results[:] = process.call(parse_each, [job.page for job in batch])
            except BrokenExecutor:
                return
            except Exception:  # a page that cannot be read, which is no fault of the process
                continue
            finally:
                for job, result in zip(batch, results, strict=True):
                    job.result.set_result(result)

    def _next_batch(self) -> list[_Job]:
        """Empty once the pool is closed."""
        batch = []
        size = 0
        with self._changed:
            self._changed.wait_for(lambda: self._jobs or self._is_closed)
            while self._jobs and size < _BATCH_BYTES and not self._is_closed:
                job = self._jobs.popleft()
                batch.append(job)
                size += job.page.size
        return batch
