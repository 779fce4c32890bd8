"""The record of each run. The last row is that of the process that holds the lock, if any does."""

import sqlite3
from contextlib import suppress
from typing import NamedTuple

from storage.database import Database
from storage.records import RunRecord

KEPT = 1000

_IS_LAST = "id = (SELECT max(id) FROM runs)"


class RunCounts(NamedTuple):
    """A count is None if the run did not get that far."""

    started_at: str
    exit: int | None
    requests: int
    refused_requests: int | None  # answered with 429 or 503
    listed: int | None
    changed: int | None  # added, changed and removed, against the sitemap before
    failed: int | None


def begin_run(db: Database, command: str, started_at: str) -> None:
    db.execute("INSERT INTO runs (command, started_at, requests) VALUES (?, ?, 0)", (command, started_at))
    db.execute("DELETE FROM runs WHERE id <= last_insert_rowid() - ?", (KEPT,))


def save_requests(db: Database, requests: int) -> None:
    db.execute(f"UPDATE runs SET requests = ? WHERE {_IS_LAST} AND requests != ?", (requests, requests))


def save_counts(db: Database, listed: int, failed: int) -> None:
    db.execute(f"UPDATE runs SET listed = ?, failed = ? WHERE {_IS_LAST}", (listed, failed))


def save_changed(db: Database, changed: int) -> None:
    db.execute(f"UPDATE runs SET changed = ? WHERE {_IS_LAST}", (changed,))


def end_run(db: Database, exit_code: int, message: str, ended_at: str, requests: int, refused_requests: int) -> None:
    """Never raises, as that would hide how the run ended. On a full disk the run is left as if killed."""
    query = f"UPDATE runs SET exit = ?, message = ?, ended_at = ?, requests = ?, refused_requests = ? WHERE {_IS_LAST}"
    with suppress(sqlite3.Error, MemoryError):
        db.rollback()
        db.execute(query, (exit_code, message, ended_at, requests, refused_requests))


def latest_time(db: Database) -> int:
    """In seconds, by the clock that each run had."""
    query = "SELECT strftime('%s', max(coalesce(ended_at, started_at))) FROM runs"
    return int(db.execute(query).fetchone()[0] or 0)


def repair_clock(db: Database, now: int) -> None:
    """A run cannot have ended later than now. Its start is left as it is, as that is part of its name."""
    moment = "strftime('%Y-%m-%dT%H:%M:%SZ', ?, 'unixepoch')"
    db.execute(f"UPDATE runs SET ended_at = {moment} WHERE coalesce(ended_at, started_at) > {moment}", (now, now))


def last_success_at(db: Database) -> str | None:
    row = db.execute("SELECT ended_at FROM runs WHERE exit = 0 ORDER BY id DESC LIMIT 1").fetchone()
    return row[0] if row else None


def latest_counts(db: Database, limit: int) -> list[RunCounts]:
    """Oldest first."""
    rows = db.execute(f"SELECT {', '.join(RunCounts._fields)} FROM runs ORDER BY id DESC LIMIT ?", (limit,))
    return [RunCounts(*row) for row in rows][::-1]


def history(db: Database) -> list[str]:
    """A name for each run, oldest first."""
    return [name for (name,) in db.execute("SELECT id || ' ' || command || ' ' || started_at FROM runs ORDER BY id")]


def last_run(db: Database) -> RunRecord | None:
    query = f"SELECT command, exit, message, started_at, ended_at, requests FROM runs WHERE {_IS_LAST}"
    row = db.execute(query).fetchone()
    return RunRecord(*row) if row else None
