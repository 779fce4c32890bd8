"""The worker threads, and the tasks that wait for a retry. Only the scheduler's thread calls this."""

import heapq
import math
import queue
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from crawler.crawling.loader import FetchResult
from crawler.crawling.retries import FetchTask, Retry

_MAX_WAITING = 1000
_MAX_PARSING = 48
_POLL_SECONDS = 0.05
_STALLED_SECONDS = 1


class FetchPool:
    def __init__(
        self, try_once: Callable[[FetchTask], FetchResult | Retry], workers: int, count_parsing: Callable[[], int]
    ) -> None:
        """`count_parsing` gives the pages that are with worker processes."""
        self.tasks: dict[int, FetchTask] = {}  # by URL id, until their results are taken
        self._try_once = try_once
        self._workers = workers
        self._count_parsing = count_parsing
        # The spare threads wait for parsing while `workers` download. One worker has none, to keep its pages in order.
        self._executor = ThreadPoolExecutor(workers + _MAX_PARSING if workers > 1 else 1, "fetch")
        self._waiting: list[tuple[float, int]] = []  # a heap of when each retry is due, and its id
        self._done: queue.SimpleQueue[tuple[FetchTask, FetchResult | Retry | BaseException]] = queue.SimpleQueue()

    @property
    def has_backlog(self) -> bool:
        return self._submitted > self._workers

    @property
    def is_idle(self) -> bool:
        """No answer is to be expected soon: any task that is left has failed before, or hangs."""
        long_ago = time.monotonic() - _STALLED_SECONDS
        return all(task.tries or (task.in_flight_since or math.inf) < long_ago for task in self.tasks.values())

    @property
    def room(self) -> int:
        """Keeps a short line of work before the workers, so that none waits for this thread."""
        in_line = self._submitted - min(self._count_parsing(), _MAX_PARSING)
        if in_line >= 2 * self._workers or len(self._waiting) >= _MAX_WAITING:
            return 0
        return 3 * self._workers - in_line

    def submit(self, task: FetchTask) -> None:
        self.tasks[task.url.id] = task
        self._executor.submit(self._work, task)

    def next_result(self, *, wait: bool) -> tuple[FetchTask, FetchResult] | None:
        """None if none is ready, even after a short `wait`. Raises whatever stopped a worker."""
        while self._waiting and self._waiting[0][0] <= time.monotonic():
            _, url_id = heapq.heappop(self._waiting)
            self.submit(self.tasks[url_id])
        try:
            task, result = self._done.get(wait, _POLL_SECONDS)
        except queue.Empty:
            return None
        if isinstance(result, BaseException):
            raise result
        if isinstance(result, Retry):
            heapq.heappush(self._waiting, (time.monotonic() + result.wait, task.url.id))
            return None
        del self.tasks[task.url.id]
        return task, result

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)

    @property
    def _submitted(self) -> int:
        return len(self.tasks) - len(self._waiting)

    def _work(self, task: FetchTask) -> None:
        try:
            self._done.put((task, self._try_once(task)))
        except BaseException as error:
            self._done.put((task, error))
