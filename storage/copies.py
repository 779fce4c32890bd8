"""Whole copies of a state file, on their way to or from another place."""

import os
import shutil
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from storage.database import Database, create_private, is_ours, locked
from storage.errors import StateError, explained

_SIDE_FILES = ("-wal", "-shm", "-journal")


@contextmanager
def spare_file(path: Path) -> Iterator[Path]:
    """Beside the state file, where there is room for one like it. The caller sees to it that no other uses it."""
    spare = Path(f"{path.resolve()}.spare")
    _remove(spare, "", *_SIDE_FILES)
    create_private(spare)
    try:
        yield spare
    finally:
        _remove(spare, "", ".lock", *_SIDE_FILES)


@contextmanager
def copy_of(db: Database, path: Path) -> Iterator[Path]:
    """A file that holds all that is committed, with no log beside it."""
    with spare_file(path) as copy:
        with explained(path, files=False), closing(sqlite3.connect(copy)) as target:
            db.rollback()
            db.backup(target)
        check_whole(copy, str(path))
        yield copy


def check_whole(copy: Path, source: str) -> None:
    if copy.stat().st_size and is_ours(copy):
        with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(copy)) as db:
            if db.execute("PRAGMA quick_check(1)").fetchone() == ("ok",):
                return
    raise StateError(f"{source} is damaged, or is not a crawl's state file. Restore it from a backup, or remove it.")


def put_in_place(copy: Path, path: Path) -> None:
    """It takes the mode and the owner of any file that it replaces."""
    target = path.resolve()
    with locked(path):
        if target.exists() and sys.platform != "win32":
            shutil.copymode(target, copy)
            old = target.stat()
            os.chown(copy, old.st_uid, old.st_gid)  # or else its owner might be locked out
        _remove(target, *_SIDE_FILES)
        copy.replace(target)


def _remove(path: Path, *endings: str) -> None:
    for ending in endings:
        Path(f"{path}{ending}").unlink(missing_ok=True)
