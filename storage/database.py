"""Opening the state file: the lock, the format check, migrations and transactions."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from storage.schema import APPLICATION_ID, MIGRATIONS, VERSION

Database = sqlite3.Connection

LOG_BYTES = 64 << 20


class StateError(Exception):
    """The state file cannot be used. The message is a sentence for the user."""


class StateBusy(StateError):
    """Another process is writing to the state file."""


@contextmanager
def writing(path: Path, *, create: bool = False) -> Iterator[Database]:
    """The one writer's connection. A file that never came to hold a crawl is removed again."""
    with _explained(path):
        _check_header(path, may_be_missing=create)
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = _lock(path)
        lock.acquire(timeout=0.3)  # `status` holds it for an instant
    unused = False
    try:
        with _explained(path, files=False), closing(sqlite3.connect(path, isolation_level=None, timeout=1.5)) as db:
            _migrate(db, path)
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = NORMAL")
            db.execute("PRAGMA cache_size = -48000")
            db.execute("PRAGMA wal_autocheckpoint = 8000")
            db.execute(f"PRAGMA journal_size_limit = {LOG_BYTES}")
            try:
                yield db
            finally:
                db.rollback()
                unused = not db.execute("SELECT 1 FROM crawl").fetchone()
    finally:
        if unused:
            path.unlink(missing_ok=True)
        lock.release()


@contextmanager
def reading(path: Path) -> Iterator[Database]:
    """A read-only view of one moment, which never blocks the writer."""
    with _explained(path):
        _check_header(path, may_be_missing=False)
    with _explained(path, files=False), closing(_connect_reader(path)) as db:
        if _version(db, path) == 0:
            raise StateError(f"{path} holds no crawl yet. Start one with `crawler crawl URL`.")
        _migrate(db, path)
        db.execute("PRAGMA query_only = ON")
        db.execute("BEGIN")
        yield db


@contextmanager
def transaction(db: Database) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    try:
        yield
    except BaseException:
        db.rollback()
        raise
    db.commit()


def is_in_use(path: Path) -> bool:
    lock = _lock(path)
    try:
        with lock.acquire(timeout=0):
            return False
    except Timeout:
        return True
    except OSError:  # a folder we may only read
        return False


def log_size(db: Database) -> int:
    """Bytes in the write-ahead log, which cannot be emptied while a reader holds an old view."""
    log = Path(db.execute("PRAGMA database_list").fetchone()[2] + "-wal")
    return log.stat().st_size if log.exists() else 0


def _lock(path: Path) -> FileLock:
    return FileLock(f"{path.resolve()}.lock")


def _connect_reader(path: Path) -> Database:
    uri = path.resolve().as_uri()
    db = sqlite3.connect(f"{uri}?mode=rw", uri=True, isolation_level=None)
    try:
        db.execute("PRAGMA user_version")
    except sqlite3.OperationalError as error:
        db.close()
        if not error.sqlite_errorname.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN")):
            raise
        # WAL needs side files. Where none can be made and none exist, nobody is writing.
        return sqlite3.connect(f"{uri}?immutable=1", uri=True, isolation_level=None)
    return db


def _check_header(path: Path, *, may_be_missing: bool) -> None:
    """Refuses a foreign file before SQLite can touch it."""
    if not path.exists():
        if may_be_missing:
            return
        raise StateError(f"There is no crawl at {path}. Start one with `crawler crawl URL`, or name a file with --db.")
    if path.is_file():
        with path.open("rb") as file:
            header = file.read(100)
        if not header or (header.startswith(b"SQLite format 3\0") and int.from_bytes(header[68:72]) == APPLICATION_ID):
            return
    raise StateError(f"{path} is not a crawl's state file and was left as it is. Name another file with --db.")


def _version(db: Database, path: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > VERSION:
        raise StateError(
            f"{path} was written by a newer release (format {version}; this one reads up to {VERSION}). "
            "Upgrade sitemap-crawl, or name another file with --db."
        )
    return version


def _migrate(db: Database, path: Path) -> None:
    for version in range(_version(db, path), VERSION):
        marks = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {version + 1};"
        db.executescript(f"BEGIN IMMEDIATE; {MIGRATIONS[version]} {marks} COMMIT;")


@contextmanager
def _explained(path: Path, *, files: bool = True) -> Iterator[None]:
    """Turns SQLite's errors, and with `files` the system's too, into sentences."""
    try:
        yield
    except Timeout:
        raise StateBusy(f"Another crawler is using {path}. Wait for it, or watch it with `crawler status`.") from None
    except OSError as error:
        if not files:
            raise
        raise StateError(f"Cannot use {path}: {error.strerror}. Name another file with --db.") from error
    except sqlite3.DatabaseError as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            raise StateBusy(f"Another program has locked {path}. Close it, then run `crawler resume`.") from error
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            raise StateError(
                f"Cannot write {path}: the disk is full or failing ({error}). "
                "The crawl so far is safe; free some space, then run `crawler resume`."
            ) from error
        if name.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_PERM")):
            raise StateError(f"Cannot use {path}: {error}. Check its permissions and its folder's.") from error
        raise StateError(
            f"{path} is damaged ({error}). Restore it from a backup, or delete it and crawl again."
        ) from error
