"""Scratch databases, so that a million entries can be merged or compared without holding them in memory."""

import json
import pickle
import sqlite3
import tempfile
from array import array
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import groupby, islice
from operator import itemgetter
from typing import ClassVar, Generic, Self, TypeVar

_BATCH = 200  # entries to a statement, which is quicker than one each

_Record = TypeVar("_Record")


class RecordSpool(Generic[_Record]):
    """Records that wait in a temporary file until they are read, once."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - reading closes it

    def add(self, record: _Record) -> None:
        pickle.dump(record, self._file)

    def __iter__(self) -> Iterator[_Record]:
        with self._file:
            self._file.seek(0)
            while self._file.peek(1):
                yield pickle.load(self._file)


@contextmanager
def _scratch(schema: str) -> Iterator[sqlite3.Connection]:
    try:
        # SQLite keeps a nameless database in the temporary folder and removes it even after a kill.
        with closing(sqlite3.connect("", isolation_level=None)) as db:
            db.executescript(f"PRAGMA cache_size = -32000; {schema}; BEGIN")
            yield db
    except sqlite3.OperationalError as error:
        raise OSError(0, f"{error}, in the temporary folder") from error


def commonest(names: Iterable[str], least: int, first: Collection[str], limit: int) -> tuple[list[str], int]:
    """Up to `limit` of the names that are in `first` or come `least` times, in that order; and how many there are."""
    with _scratch("CREATE TABLE counts (name TEXT PRIMARY KEY, count INTEGER) WITHOUT ROWID") as db:
        runs = ((name, sum(1 for _ in run)) for name, run in groupby(names))
        db.executemany(
            "INSERT INTO counts VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET count = count + excluded.count", runs
        )
        rows = db.execute(
            """SELECT name, name IN (SELECT value FROM json_each(?)) AS is_first FROM counts
            WHERE is_first OR count >= ? ORDER BY is_first DESC, count DESC, name""",
            (json.dumps(list(first)), least),
        )
        chosen = [name for name, _ in islice(rows, max(0, limit))]
        return chosen, len(chosen) + sum(1 for _ in rows)


def grouped(rows: Iterable[tuple[str, int, str, int]]) -> Iterator[tuple[str, "array[int]"]]:
    """From rows of a key, two values to sort by, and an id: each key with its ids, in order."""
    with _scratch("CREATE TABLE members (key TEXT, number INTEGER, text TEXT, id INTEGER)") as db:
        db.executemany("INSERT INTO members VALUES (?, ?, ?, ?)", rows)
        in_order = db.execute("SELECT key, id FROM members ORDER BY key, number, text")
        for key, members in groupby(in_order, itemgetter(0)):
            yield key, array("I", map(itemgetter(1), members))


class _Spool:
    """A scratch database that lasts for the block of `open`."""

    _SCHEMA: ClassVar[str]

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    @classmethod
    @contextmanager
    def open(cls) -> Iterator[Self]:
        with _scratch(cls._SCHEMA) as db:
            yield cls(db)


class EntrySpool(_Spool):
    """Entries by URL in first-seen order, and their language groups. A group maps language tags to URLs."""

    _SCHEMA = """
        CREATE TABLE entries (url TEXT UNIQUE, fields TEXT, inherited_date TEXT, group_id INTEGER);
        CREATE TABLE groups (id INTEGER PRIMARY KEY, members TEXT)"""

    def __init__(self, db: sqlite3.Connection) -> None:
        super().__init__(db)
        self._unsaved: list[tuple[str, str, str | None]] = []

    def add(self, url: str, fields: str, inherited_date: str | None) -> None:
        """`fields` is a JSON object, laid over whatever the URL had."""
        self._unsaved.append((url, fields, inherited_date))
        if len(self._unsaved) == _BATCH:
            self._saved()

    def language_of(self, url: str) -> str | None:
        query = "SELECT json_extract(fields, '$.lang') FROM entries WHERE url = ?"
        language: str | None = self._saved().execute(query, (url,)).fetchone()[0]
        return language

    def groups_of(self, urls: list[str]) -> list[dict[str, str]]:
        query = """SELECT members FROM groups
            WHERE id IN (SELECT group_id FROM entries WHERE url IN (SELECT value FROM json_each(?)))"""
        return [json.loads(members) for (members,) in self._saved().execute(query, (json.dumps(urls),))]

    def set_group(self, group: dict[str, str]) -> None:
        """Moves each of its members out of any earlier group."""
        members = json.dumps(group, sort_keys=True)
        group_id = self._saved().execute("INSERT INTO groups (members) VALUES (?)", (members,)).lastrowid
        for url in group.values():
            self._db.execute("UPDATE entries SET group_id = ? WHERE url = ?", (group_id, url))

    def __iter__(self) -> Iterator[tuple[str, str, str | None, str | None]]:
        """Each URL with its fields, its inherited date and its group as JSON."""
        query = "SELECT url, fields, inherited_date, members FROM entries LEFT JOIN groups ON id = group_id"
        return self._saved().execute(query)

    def __contains__(self, url: object) -> bool:
        return bool(self._saved().execute("SELECT 1 FROM entries WHERE url = ?", (url,)).fetchone())

    def _saved(self) -> sqlite3.Connection:
        """The database, with every entry that has been added."""
        if self._unsaved:
            self._db.executemany(
                """INSERT INTO entries (url, fields, inherited_date) VALUES (?, ?, ?)
                ON CONFLICT (url) DO UPDATE SET
                    fields = json_patch(fields, excluded.fields),
                    inherited_date = coalesce(excluded.inherited_date, inherited_date)""",
                self._unsaved,
            )
            self._unsaved.clear()
        return self._db


class UrlSpool(_Spool):
    """The URLs of a sitemap under check, where each stands, and which alternates each names."""

    _SCHEMA = """
        CREATE TABLE urls (url TEXT PRIMARY KEY, file TEXT, line INTEGER) WITHOUT ROWID;
        CREATE TABLE alternates (url TEXT, alternate TEXT, line INTEGER, PRIMARY KEY (url, alternate)) WITHOUT ROWID"""

    def add(self, url: str, file: str, line: int) -> tuple[str, int] | None:
        """Returns the file and line of an earlier entry for the same URL."""
        if self._db.execute("INSERT OR IGNORE INTO urls VALUES (?, ?, ?)", (url, file, line)).rowcount:
            return None
        earlier: tuple[str, int] = self._db.execute("SELECT file, line FROM urls WHERE url = ?", (url,)).fetchone()
        return earlier

    def add_alternate(self, url: str, alternate: str, line: int) -> None:
        self._db.execute("INSERT OR IGNORE INTO alternates VALUES (?, ?, ?)", (url, alternate, line))

    def one_way_links(self) -> Iterator[tuple[str, int, str, str, bool]]:
        """Each hreflang link that is not returned: its file, line, page and alternate, and if that has an entry."""
        return self._db.execute(
            """SELECT u.file, a.line, a.url, a.alternate, a.alternate IN (SELECT url FROM urls)
            FROM alternates a JOIN urls u USING (url)
            WHERE NOT EXISTS (SELECT 1 FROM alternates WHERE url = a.alternate AND alternate = a.url)
            ORDER BY u.file, a.line"""
        )


class LinkSpool(_Spool):
    """Links by the id of their target."""

    _SCHEMA = "CREATE TABLE links (target INTEGER, source INTEGER)"

    def fill(self, targets_and_sources: Iterable[tuple[int, int]]) -> None:
        self._db.executemany("INSERT INTO links VALUES (?, ?)", targets_and_sources)
        self._db.execute("CREATE INDEX by_target ON links (target, source)")

    def sources_of(self, target: int) -> list[int]:
        return [source for (source,) in self._db.execute("SELECT source FROM links WHERE target = ?", (target,))]
