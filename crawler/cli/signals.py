"""Ctrl-C and SIGTERM: one exception in the main thread, and an exit that nothing can hold up."""

import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import NoReturn

from crawler.errors import Interrupted

GRACE_SECONDS = 1.6
GRACE_SECONDS_TO_STORE = 300  # under --keep-state

_advice: Callable[[], str] | None = None
_grace_seconds = GRACE_SECONDS


def say_on_interrupt(advice: Callable[[], str], *, stores_state: bool) -> None:
    global _advice, _grace_seconds  # a signal handler takes no arguments of ours
    _advice = advice
    _grace_seconds = GRACE_SECONDS_TO_STORE if stores_state else GRACE_SECONDS


def handle_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)


def ignore_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)


def _interrupt(number: int, frame: FrameType | None) -> None:
    ignore_signals()
    # If unwinding stalls, leaving at once is as safe as any crash: the last commit stands.
    timer = threading.Timer(_grace_seconds, leave, (Interrupted(number),))
    timer.daemon = True
    timer.start()
    raise Interrupted(number)


def leave(interruption: Interrupted) -> NoReturn:
    with suppress(OSError):
        clean_line = "\r\x1b[K\x1b[?25h" if os.isatty(2) else ""  # without the ^C, and with the cursor shown
        message = f"Stopped. {_advice()}".strip() if _advice else "Stopped."
        os.write(2, f"{clean_line}{message}\n".encode(errors="replace"))
    os._exit(interruption.exit_code)
