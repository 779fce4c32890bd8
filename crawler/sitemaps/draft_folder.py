"""One run's drafts in a folder, told from a killed run's by a lock that the system releases."""

import glob
import os
import re
import secrets
import stat
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

_STARTING_SECONDS = 60


class DraftFolder:
    """Holds `.NAME.RUN-lock.draft` locked for as long as `.NAME.RUN-1.draft` and the rest may exist."""

    def __init__(self, folder: Path, name: str) -> None:
        self._drafts: list[Path] = []
        self._run = folder / f".{name}.{secrets.token_hex(8)}"
        lock_path = _lock_path(self._run)
        with lock_path.open("xb") as file:
            self.default_mode = stat.S_IMODE(os.fstat(file.fileno()).st_mode)  # by the umask, or a default ACL
        self._lock = FileLock(lock_path)
        with suppress(NotImplementedError):  # where there are no locks, no other run can take this one either
            self._lock.acquire()

    def create(self) -> BinaryIO:
        """A draft that only its owner can read."""
        draft = Path(f"{self._run}-{len(self._drafts) + 1}.draft")
        self._drafts.append(draft)
        return open(draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o600))

    def close(self) -> None:
        _remove(self._drafts)
        self._lock.release()
        _remove([_lock_path(self._run)])


def remove_abandoned(folder: Path, name: str) -> None:
    """Removes the drafts of `name` that killed runs left."""
    pattern = re.compile(rf"(\.{re.escape(name)}\.[0-9a-f]+)-([0-9]+|lock)\.draft")
    runs: dict[Path, list[Path]] = {}
    for draft in folder.glob(f".{glob.escape(name)}.*.draft"):
        if match := pattern.fullmatch(draft.name):
            runs.setdefault(folder / match[1], []).append(draft)
    for run, drafts in runs.items():
        with suppress(OSError, NotImplementedError):  # the run is alive, or there is no telling
            if not _may_be_starting(run, drafts):
                with FileLock(_lock_path(run), timeout=0):
                    _remove([*drafts, _lock_path(run)])


def _may_be_starting(run: Path, drafts: list[Path]) -> bool:
    """Its lock file is there an instant before it is locked."""
    return drafts == [_lock_path(run)] and time.time() - _lock_path(run).stat().st_mtime < _STARTING_SECONDS


def _lock_path(run: Path) -> Path:
    return Path(f"{run}-lock.draft")


def _remove(paths: list[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            path.unlink()
