"""One worker process under a loky executor, with all that keeps it quiet and ties it to this process.

multiprocessing's own executor would run the caller's script again. pyproject.toml has an upper bound on loky because
of this file.
"""

import gc
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from multiprocessing import Pipe, resource_tracker
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import loky
from loky.backend import resource_tracker as loky_resource_tracker

Argument = TypeVar("Argument")
Result = TypeVar("Result")

# The trackers would report the semaphores that they remove after a kill. And no module may come from the user's folder.
_ENVIRONMENT = {"PYTHONWARNINGS": "ignore", "PYTHONSAFEPATH": "1"}

_starting = threading.Lock()


class WorkerProcess:
    """For one thread, in which it blocks Ctrl-C. If the process cannot start or dies, calls raise BrokenExecutor."""

    def __init__(self) -> None:
        warnings.filterwarnings("ignore", module=r"loky\.")
        with _starting:
            _start_trackers()
        if sys.platform != "win32":  # the process inherits this, and so prints no traceback even while it starts
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        watched_end, self._lifeline = Pipe(duplex=False)
        executor: Any = loky.ProcessPoolExecutor(1, initializer=_set_up, initargs=(watched_end,), env=_ENVIRONMENT)
        executor.submit(os.getpid)  # which starts the process
        watched_end.close()
        # With this end open, loky would wait for ever for the rest of a result that a killed process was sending.
        executor._result_queue._writer.close()
        self._executor: Executor = executor

    def call(self, function: Callable[[Argument], Result], argument: Argument) -> Result:
        return self._executor.submit(function, argument).result()

    def close(self) -> None:
        self._executor.shutdown()
        self._lifeline.close()


def _start_trackers() -> None:
    """They take this process's environment, and have no other setting."""
    if sys.platform == "win32":
        return
    before = {name: os.environ[name] for name in _ENVIRONMENT if name in os.environ}
    os.environ.update(_ENVIRONMENT)
    try:
        resource_tracker.ensure_running()
        loky_resource_tracker.ensure_running()
    finally:
        for name in _ENVIRONMENT:
            del os.environ[name]
        os.environ.update(before)


def _set_up(lifeline: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(50_000, 10, 10)
    threading.Thread(target=_exit_with_the_crawler, args=(lifeline,), daemon=True).start()


def _exit_with_the_crawler(lifeline: Connection) -> None:
    """The system closes the other end, however the crawler ends."""
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()
    os._exit(0)
