"""The time and memory of a command, with all the processes that it starts. For Linux."""

import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_POLL_SECONDS = 0.05
_MEMORY_SECONDS = 0.5

# Fields of /proc/PID/stat, counted from the one after the name.
_PARENT = 1
_USER_TICKS = 11
_SYSTEM_TICKS = 12
_RESIDENT_PAGES = 21


@dataclass(frozen=True, order=True)
class Usage:
    seconds: float
    own_cpu: float  # seconds, without its children's
    megabytes: float  # the peak of all its processes' resident sizes, so shared pages count more than once

    def __str__(self) -> str:
        places = 2 if self.seconds < 1 else 1
        return f"{self.seconds:,.{places}f} s, {self.megabytes:,.0f} MB"


def without_proxies() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}


def measure(
    *command: object, cwd: Path, watch: Callable[[], bool] = lambda: False, exits: tuple[int, ...] = (0,)
) -> Usage:
    """`watch` is called twenty times a second; if it returns true, the process gets kill -9."""
    with tempfile.TemporaryFile() as errors:
        began = time.monotonic()
        process = subprocess.Popen(
            list(map(str, command)), cwd=cwd, env=without_proxies(), stdout=subprocess.DEVNULL, stderr=errors
        )
        peak_of_all = _follow(process.pid, watch)
        seconds = time.monotonic() - began
        own_cpu = _own_cpu(process.pid)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in exits:
            errors.seek(0)
            sys.exit(f"{command} exited {process.returncode}:\n{errors.read().decode()[-2000:]}")
    return Usage(seconds, own_cpu, max(peak_of_all, usage.ru_maxrss * 1024) / 1e6)


def _follow(pid: int, watch: Callable[[], bool]) -> int:
    """Waits for the process to end, without reaping it, and gives the most bytes that it held with its children."""
    peak = 0
    sampled_at = time.monotonic()
    ended = os.pidfd_open(pid)
    while not select.select([ended], [], [], _POLL_SECONDS)[0]:
        if watch():
            os.kill(pid, signal.SIGKILL)
        if time.monotonic() - sampled_at > _MEMORY_SECONDS:
            peak = max(peak, _resident_bytes(pid))
            sampled_at = time.monotonic()
    os.close(ended)
    return peak


def _resident_bytes(root: int) -> int:
    processes = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has just ended
            processes[int(folder.name)] = _stat(int(folder.name))
    family = [root]
    for parent in family:
        family += [pid for pid, fields in processes.items() if int(fields[_PARENT]) == parent]
    return sum(int(processes[pid][_RESIDENT_PAGES]) for pid in family) * os.sysconf("SC_PAGE_SIZE")


def _own_cpu(pid: int) -> float:
    fields = _stat(pid)
    return (int(fields[_USER_TICKS]) + int(fields[_SYSTEM_TICKS])) / os.sysconf("SC_CLK_TCK")


def _stat(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
