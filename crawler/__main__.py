"""The process: signals first, then the command, then an exit that waits for nothing."""

import gc
import os
import sys
from contextlib import suppress
from typing import NoReturn

from crawler.cli.signals import handle_signals, ignore_signals, leave
from crawler.errors import Interrupted


def main() -> NoReturn:
    try:
        handle_signals()
        gc.disable()
        from crawler.cli.main import run

        # A crawl makes many short-lived objects and few cycles; the default collector would take a tenth of its time.
        gc.freeze()
        gc.set_threshold(50_000, 10, 10)
        gc.enable()
        _schedule_as_batch_work()
        code = run(sys.argv[1:])
        ignore_signals()
    except Interrupted as interruption:
        leave(interruption)
    with suppress(OSError, AttributeError):
        sys.stdout.flush()
    # A request that hangs in a name lookup or a connect cannot be cut, and Python would wait for its thread.
    os._exit(code)


def _schedule_as_batch_work() -> None:
    """Otherwise each thread that wakes takes the processor from the one that holds the interpreter lock."""
    if sys.platform == "linux":
        with suppress(OSError):  # a sandbox may forbid it
            if os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


if __name__ == "__main__":
    main()
