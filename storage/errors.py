"""What can go wrong with a state file, as sentences for the user."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class StateError(Exception):
    """The state file cannot be used."""


class StateBusy(StateError):
    """Another process is writing to the state file."""


class UnreadableRecord(Exception):
    """SQLite gave a value that no release would have stored."""


@contextmanager
def explained(path: Path, *, files: bool = True) -> Iterator[None]:
    """Turns SQLite's errors, and with `files` the system's too, into a StateError."""
    try:
        yield
    except OSError as error:
        if not files:
            raise
        raise StateError(f"Cannot use {path}: {error.strerror}. Name another file with --db.") from error
    except UnreadableRecord as error:
        raise _damaged(path, error) from error
    except sqlite3.DatabaseError as error:
        raise _explain(path, error) from error


def _explain(path: Path, error: sqlite3.DatabaseError) -> StateError:
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
        return StateBusy(f"Another program has locked {path}. Close it, then run `crawler resume`.")
    if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
        return StateError(
            f"Cannot write {path}: the disk is full or failing ({error}). "
            "The crawl so far is safe; free some space, then run `crawler resume`."
        )
    if name.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_PERM")):
        return StateError(f"Cannot use {path}: {error}. Check its permissions and its folder's.")
    if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return _damaged(path, error)
    return StateError(
        f"SQLite {sqlite3.sqlite_version} could not run a statement on {path}: {error}. "
        "Keep the file, and report this as a bug in sitemap-crawl."
    )


def _damaged(path: Path, error: Exception) -> StateError:
    return StateError(f"{path} is damaged ({error}). Restore it from a backup, or delete it and crawl again.")
