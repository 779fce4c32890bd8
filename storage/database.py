"""Opening the state file: the lock, the format check and upgrades."""

import os
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path

from storage.errors import StateBusy, StateError, explained
from storage.schema import APPLICATION_ID, MIGRATIONS, OnProgress

Database = sqlite3.Connection

LOG_BYTES = 64 << 20
OLDEST_SQLITE = (3, 34)


@contextmanager
def writing(path: Path, upgrading: OnProgress, *, create: bool = False) -> Iterator[Database]:
    """The one writer's connection. A file that never came to hold a crawl is removed again."""
    _check_file(path, may_be_missing=create)
    holds_a_crawl = True
    with locked(path):
        try:
            with explained(path):
                create_private(path)
            with explained(path, files=False), _connect_writer(path, upgrading) as db:
                try:
                    yield db
                finally:
                    db.rollback()
                    holds_a_crawl = bool(db.execute("SELECT 1 FROM crawl").fetchone())
        finally:
            if not holds_a_crawl:
                path.unlink(missing_ok=True)


@contextmanager
def reading(path: Path, upgrading: OnProgress) -> Iterator[Database]:
    """A read-only view of one moment, which never blocks the writer."""
    _check_file(path, may_be_missing=False)
    with explained(path, files=False), ExitStack() as stack:
        db = stack.enter_context(_connect_reader(path))
        version = _version(db, path)
        if version == 0:
            raise StateError(f"{path} holds no crawl yet. Start one with `crawler crawl URL`.")
        if version < len(MIGRATIONS) and not _upgrade_in_place(path, upgrading):
            copy = stack.enter_context(closing(sqlite3.connect("", isolation_level=None)))  # a temporary file
            db.backup(copy)
            _upgrade(copy, path, upgrading)
            db = copy
        db.execute("PRAGMA query_only = ON")
        db.execute("BEGIN")
        yield db


def is_in_use(path: Path) -> bool:
    if sys.platform != "win32":
        from storage.read_only import is_locked

        return is_locked(_lock_path(path))
    from filelock import FileLock, Timeout

    try:
        with FileLock(_lock_path(path), timeout=0):
            return False
    except Timeout:
        return True


def release_free_space(db: Database) -> None:
    """Outside a transaction. A file that began in format 1 keeps the space, and uses it again."""
    db.executescript("PRAGMA incremental_vacuum")


def log_size(db: Database) -> int:
    """Bytes in the write-ahead log, which cannot be emptied while a reader holds an old view."""
    _, _, file = db.execute("PRAGMA database_list").fetchone()
    log = Path(f"{file}-wal")
    return log.stat().st_size if log.exists() else 0


def create_private(path: Path) -> None:
    """The state names pages that are not meant to be found. SQLite gives its side files the same mode."""
    if not path.exists():
        path.resolve().touch(mode=0o660)


def _lock_path(path: Path) -> Path:
    return Path(f"{path.resolve()}.lock")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout  # slow to load, and a reader takes no lock

    with explained(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(_lock_path(path))
        create_private(_lock_path(path))
        try:
            lock.acquire(timeout=0.3)  # `status` holds it for an instant
        except Timeout:
            raise StateBusy(
                f"Another crawler is using {path}. Wait for it, or watch it with `crawler status`."
            ) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _connect_writer(path: Path, upgrading: OnProgress) -> Iterator[Database]:
    with closing(sqlite3.connect(path, isolation_level=None, timeout=1.5)) as db:
        db.execute("PRAGMA cache_size = -32000")
        _upgrade(db, path, upgrading)
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = NORMAL")
        db.execute("PRAGMA wal_autocheckpoint = 8000")
        db.execute(f"PRAGMA journal_size_limit = {LOG_BYTES}")
        yield db


def _connect_reader(path: Path) -> AbstractContextManager[Database]:
    if not _may_make_side_files(path):
        from storage.read_only import connect_read_only  # which needs a Unix

        return connect_read_only(path)
    return closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=rw", uri=True, isolation_level=None))


def _may_make_side_files(path: Path) -> bool:
    """A reader may only if they will be the owner's, and writable. Any others would stop the next crawl."""
    if sys.platform == "win32":  # where they take their folder's permissions
        return True
    file = path.resolve()
    return file.stat().st_uid == os.geteuid() and os.access(file, os.W_OK) and os.access(file.parent, os.W_OK)


def _check_file(path: Path, *, may_be_missing: bool) -> None:
    """Refuses a foreign file before SQLite can touch it."""
    _check_sqlite()
    with explained(path):
        exists = path.exists()
        if exists and not is_ours(path):
            raise StateError(f"{path} is not a crawl's state file and was left as it is. Name another file with --db.")
    if not exists and not may_be_missing:
        raise StateError(f"There is no crawl at {path}. Start one with `crawler crawl URL`, or name a file with --db.")


def is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.read(100)
    application_id = int.from_bytes(header[68:72])
    return not header or (header.startswith(b"SQLite format 3\0") and application_id == APPLICATION_ID)


def _check_sqlite() -> None:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        oldest = ".".join(map(str, OLDEST_SQLITE))
        raise StateError(
            f"This Python uses SQLite {sqlite3.sqlite_version}, and a crawl needs SQLite {oldest} or newer. "
            "Install sitemap-crawl under a Python that has one."
        )


def _version(db: Database, path: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise StateError(
            f"{path} was written by a newer release (format {version}; this one reads up to {len(MIGRATIONS)}). "
            "Upgrade sitemap-crawl, or name another file with --db."
        )
    return version


def _upgrade_in_place(path: Path, upgrading: OnProgress) -> bool:
    """A reader cannot if the file is read-only or another's, its disk is full, or an older release is crawling."""
    if not _may_make_side_files(path):
        return False
    try:
        with locked(path), explained(path, files=False), _connect_writer(path, upgrading):
            return True
    except StateError:
        return False


def _upgrade(db: Database, path: Path, upgrading: OnProgress) -> None:
    """A step that fails is rolled back as the connection closes."""
    for version in range(_version(db, path), len(MIGRATIONS)):
        step = MIGRATIONS[version]
        if version == 0:  # only an empty file can be given this
            db.execute("PRAGMA auto_vacuum = INCREMENTAL")
        db.executescript(f"BEGIN IMMEDIATE; {step.script}")
        if step.convert_rows:
            step.convert_rows(db, upgrading)
        db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {version + 1}")
        db.commit()
