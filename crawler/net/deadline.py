"""A deadline for a whole request.

A socket timeout restarts with every byte, so a server that drips is never cut off by it. Here a watchdog thread ends
the request instead.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(eq=False)
class Deadline:
    due: float
    abort: Callable[[], None]
    expired: bool = False  # a response that was cut off can look complete

    def expire(self) -> None:
        self.expired = True
        self.abort()


class Watchdog:
    def __init__(self) -> None:
        self._deadlines: set[Deadline] = set()
        self._closed = threading.Event()
        threading.Thread(target=self._run, name="watchdog", daemon=True).start()

    @contextmanager
    def deadline(self, seconds: float, abort: Callable[[], None]) -> Iterator[Deadline]:
        deadline = Deadline(time.monotonic() + seconds, abort)
        self._deadlines.add(deadline)
        try:
            if self._closed.is_set():
                deadline.expire()
            yield deadline
        finally:
            self._deadlines.discard(deadline)

    def close(self) -> None:
        """Ends every request that is under way, and any that comes later."""
        self._closed.set()
        for deadline in list(self._deadlines):
            deadline.expire()

    def _run(self) -> None:
        while not self._closed.wait(0.05):
            now = time.monotonic()
            for deadline in list(self._deadlines):
                if deadline.due <= now:
                    deadline.expire()
