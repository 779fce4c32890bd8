"""Opening the state file: the lock, the format check, migrations and transactions."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from storage.errors import StateError, explained
from storage.schema import APPLICATION_ID, MIGRATIONS, VERSION

Database = sqlite3.Connection

LOG_BYTES = 64 << 20
OLDEST_SQLITE = (3, 34)


@contextmanager
def writing(path: Path, *, create: bool = False) -> Iterator[Database]:
    """The one writer's connection. A file that never came to hold a crawl is removed again."""
    _check_sqlite()
    with explained(path):
        _check_header(path, may_be_missing=create)
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = _lock(path)
        lock.acquire(timeout=0.3)  # `status` holds it for an instant
    unused = False
    try:
        with explained(path, files=False), closing(sqlite3.connect(path, isolation_level=None, timeout=1.5)) as db:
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
    _check_sqlite()
    with explained(path):
        _check_header(path, may_be_missing=False)
    with explained(path, files=False), closing(_connect_reader(path)) as db:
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


def _check_sqlite() -> None:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        oldest = ".".join(map(str, OLDEST_SQLITE))
        raise StateError(
            f"This Python uses SQLite {sqlite3.sqlite_version}, and a crawl needs SQLite {oldest} or newer. "
            "Install sitemap-crawl under a Python that has one."
        )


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
