"""Ctrl-C and SIGTERM: one exception in the main thread, and an exit that nothing can hold up."""

import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import NoReturn

GRACE_SECONDS = 1.6

_farewells: list[Callable[[], str]] = []


class Interrupted(BaseException):
    def __init__(self, number: int) -> None:
        self.exit_code = 128 + number


def on_interrupt(farewell: Callable[[], str]) -> None:
    _farewells.append(farewell)


def handle_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)


def ignore_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)


def _interrupt(number: int, frame: FrameType | None) -> None:
    ignore_signals()
    # If unwinding stalls, leaving at once is as safe as any crash: the last commit stands.
    timer = threading.Timer(GRACE_SECONDS, leave, (Interrupted(number),))
    timer.daemon = True
    timer.start()
    raise Interrupted(number)


def leave(interruption: Interrupted) -> NoReturn:
    with suppress(OSError):
        clean_line = "\r\x1b[K\x1b[?25h" if os.isatty(2) else ""  # without the ^C, and with the cursor shown
        farewell = " ".join(["Stopped.", *(words() for words in _farewells)])
        os.write(2, f"{clean_line}{farewell}\n".encode(errors="replace"))
    os._exit(interruption.exit_code)
