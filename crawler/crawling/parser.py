"""Where each page is parsed. It bounds what is parsed at once, as a page's tree takes up to 40 times its size."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from crawler.parse.body import UnparsedPage
from crawler.parse.page import ParsedPage

if TYPE_CHECKING:
    from crawler.crawling.parse_pool import ParsePool

LARGE_BYTES = 1 << 20  # such pages are parsed one at a time
_HUGE_BYTES = 4 << 20  # and such in this process, or each worker process would keep a tree's worth of memory
_MAX_AUTOMATIC = 4  # processes, which is about what one crawler can keep busy

_TRIAL_SECONDS = 0.5  # of processor time, which is about what it takes to start the processes
_LEAST_SHARE = 0.25


class ParsingLoad:
    """Whether parsing takes enough of a crawl's time for processes to gain."""

    def __init__(self, now: float) -> None:
        self.is_heavy = False
        self._since = now
        self._seconds = 0.0

    def note(self, seconds: float, now: float) -> None:
        self._seconds += seconds
        if self._seconds >= _TRIAL_SECONDS:
            self.is_heavy = self._seconds >= _LEAST_SHARE * (now - self._since)
            self._since = now
            self._seconds = 0.0


class Parser:
    """Shared by threads."""

    def __init__(self, processes: int | None) -> None:
        """With None, it starts processes once they would gain."""
        cores = _usable_cores()
        self._is_automatic = processes is None
        self._processes = automatic_processes(cores) if processes is None else processes
        self._load = ParsingLoad(time.monotonic())
        self._pool: ParsePool | None = None
        self._is_closed = False
        self._lock = threading.Lock()
        # More trees at once only cost memory, and evict each other from the processor's cache.
        self._small = threading.Semaphore(min(cores, 4))
        # Not a lock: the allocator keeps freed memory for the thread that used it, so each would keep a tree's worth.
        self._large = ThreadPoolExecutor(1, "parse")

    def parse(self, page: UnparsedPage) -> ParsedPage:
        if page.size > LARGE_BYTES:
            return self._large.submit(self._parse_anywhere, page).result()
        return self._parse_anywhere(page)

    def count_in_processes(self) -> int:
        return self._pool.pages_in_hand if self._pool else 0

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._pool:
                self._pool.close()

    def _parse_anywhere(self, page: UnparsedPage) -> ParsedPage:
        pool = self._pool_if_wanted() if page.size <= _HUGE_BYTES else None
        if pool and (parsed := pool.parse(page)):
            return parsed
        with self._small:
            began = time.thread_time()
            parsed = page.parse()
        with self._lock:
            self._load.note(time.thread_time() - began, time.monotonic())
        return parsed

    def _pool_if_wanted(self) -> "ParsePool | None":
        with self._lock:
            is_wanted = self._processes > 0 and (self._load.is_heavy or not self._is_automatic)
            if is_wanted and self._pool is None and not self._is_closed:
                from crawler.crawling.parse_pool import ParsePool  # slow to load

                self._pool = ParsePool(self._processes)
            is_starting = self._pool is not None and not self._pool.is_ready
            return None if is_starting and self._is_automatic else self._pool


def automatic_processes(cores: int) -> int:
    return min(cores, _MAX_AUTOMATIC) if cores > 1 else 0


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
