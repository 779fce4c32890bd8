"""A deadline for a whole request.

A socket timeout restarts with every byte, so a server that drips is never cut off by it. Here a watchdog thread shuts
the socket down instead.
"""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from urllib3.connection import HTTPConnection, HTTPSConnection

from crawler.net.head import TolerantResponse

_current = threading.local()


@dataclass(eq=False)
class Watch:
    due: float
    expired: bool = False  # a response that was cut can look complete
    connection: HTTPConnection | None = None
    sock: Any = None  # kept apart, as a connection lets go of its socket on `Connection: close`

    def cut(self) -> None:
        self.expired = True
        sock = self.sock or (self.connection and self.connection.sock)
        sock = getattr(sock, "socket", sock)  # TLS inside a TLS proxy
        if isinstance(sock, socket.socket):
            with suppress(OSError):
                socket.socket.shutdown(sock, socket.SHUT_RDWR)


class Watchdog:
    def __init__(self) -> None:
        self._watches: set[Watch] = set()
        self._closed = threading.Event()
        threading.Thread(target=self._patrol, name="watchdog", daemon=True).start()

    @contextmanager
    def watching(self, seconds: float) -> Iterator[Watch]:
        """Covers what this thread sends through a watched connection."""
        watch = _current.watch = Watch(time.monotonic() + seconds)
        self._watches.add(watch)
        try:
            yield watch
        finally:
            self._watches.discard(watch)

    def close(self) -> None:
        """Cuts every request that is still under way."""
        self._closed.set()
        for watch in list(self._watches):
            watch.cut()

    def _patrol(self) -> None:
        while not self._closed.wait(0.05):
            now = time.monotonic()
            for watch in list(self._watches):
                if watch.due <= now:
                    watch.cut()


class WatchedConnection(HTTPConnection):
    response_class = TolerantResponse

    def connect(self) -> None:
        _current.watch.connection = self
        super().connect()

    def getresponse(self) -> Any:
        _current.watch.sock = self.sock
        return super().getresponse()


class WatchedTlsConnection(WatchedConnection, HTTPSConnection):
    pass
