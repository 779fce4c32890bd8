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
from typing import Generic, NamedTuple, TypeVar

_BATCH = 200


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


class TagConflict(Exception):
    def __init__(self, tag: str, first: str, second: str) -> None:
        super().__init__(f"the language {tag} is given to both {first} and {second}")


class Member(NamedTuple):
    """One page of a language group."""

    tag: str
    url: str


class EntrySpool:
    """Entries by URL in first-seen order, and the language groups they belong to."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._unsaved: list[tuple[str, str, str | None]] = []

    def add(self, url: str, fields: str, inherited_date: str | None = None) -> None:
        """`fields` is a JSON object, laid over whatever the URL had."""
        self._unsaved.append((url, fields, inherited_date))
        if len(self._unsaved) == _BATCH:
            self._save()

    def language_of(self, url: str) -> str | None:
        self._save()
        query = "SELECT json_extract(fields, '$.lang') FROM entries WHERE url = ?"
        language: str | None = self._db.execute(query, (url,)).fetchone()[0]
        return language

    def link(self, members: list[Member]) -> None:
        """Makes one group of these members and of the groups they are in already. Raises TagConflict."""
        self._save()
        group_id, *other_ids = sorted({self._group_id(member.url) for member in members})
        for other_id in other_ids:
            members = self._dissolve(other_id) + members
        group = self.group(group_id)
        for tag, url in members:
            if tag not in group:
                group[tag] = url
                self._db.execute("INSERT INTO members VALUES (?, ?, ?)", (group_id, tag, url))
                self._db.execute("UPDATE entries SET group_id = ? WHERE url = ?", (group_id, url))
            elif group[tag] != url:
                raise TagConflict(tag, group[tag], url)

    def __iter__(self) -> Iterator[tuple[str, str, str | None, int | None]]:
        """Each URL with its fields, its inherited date and its group's id."""
        self._save()
        return self._db.execute("SELECT url, fields, inherited_date, group_id FROM entries")

    def __contains__(self, url: object) -> bool:
        if self._unsaved:
            self._save()
        return bool(self._db.execute("SELECT 1 FROM entries WHERE url = ?", (url,)).fetchone())

    def group(self, group_id: int) -> dict[str, str]:
        """URLs by language tag."""
        return dict(self._db.execute("SELECT tag, url FROM members WHERE group_id = ? ORDER BY tag", (group_id,)))

    def _save(self) -> None:
        self._db.executemany(
            """INSERT INTO entries (url, fields, inherited_date) VALUES (?, ?, ?)
            ON CONFLICT (url) DO UPDATE SET
                fields = json_patch(fields, excluded.fields),
                inherited_date = coalesce(excluded.inherited_date, inherited_date)""",
            self._unsaved,
        )
        self._unsaved.clear()

    def _group_id(self, url: str) -> int:
        """An entry in no group would found one under its own id."""
        query = "SELECT coalesce(group_id, id) FROM entries WHERE url = ?"
        group_id: int = self._db.execute(query, (url,)).fetchone()[0]
        return group_id

    def _dissolve(self, group_id: int) -> list[Member]:
        members = [Member(tag, url) for tag, url in self.group(group_id).items()]
        self._db.execute("DELETE FROM members WHERE group_id = ?", (group_id,))
        return members


@contextmanager
def entry_spool() -> Iterator[EntrySpool]:
    schema = """
        CREATE TABLE entries (
            id INTEGER PRIMARY KEY, url TEXT UNIQUE, fields TEXT, inherited_date TEXT, group_id INTEGER
        );
        CREATE TABLE members (group_id INTEGER, tag TEXT, url TEXT, PRIMARY KEY (group_id, tag)) WITHOUT ROWID
    """
    with _scratch(schema) as db:
        yield EntrySpool(db)


class Position(NamedTuple):
    file: str
    line: int


class OneWayLink(NamedTuple):
    """An hreflang link from `url` that `alternate` does not return."""

    file: str
    line: int
    url: str
    alternate: str
    alternate_has_entry: bool


class UrlSpool:
    """The URLs of a sitemap under check, where each stands, and which alternates each names."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def add(self, url: str, file: str, line: int) -> Position | None:
        """Returns the position of an earlier entry for the same URL."""
        if self._db.execute("INSERT OR IGNORE INTO urls VALUES (?, ?, ?)", (url, file, line)).rowcount:
            return None
        earlier = self._db.execute("SELECT file, line FROM urls WHERE url = ?", (url,)).fetchone()
        return Position(*earlier)

    def add_alternate(self, url: str, alternate: str, line: int) -> None:
        self._db.execute("INSERT OR IGNORE INTO alternates VALUES (?, ?, ?)", (url, alternate, line))

    def one_way_links(self) -> Iterator[OneWayLink]:
        rows = self._db.execute(
            """SELECT u.file, a.line, a.url, a.alternate, a.alternate IN (SELECT url FROM urls)
            FROM alternates a JOIN urls u USING (url)
            WHERE NOT EXISTS (SELECT 1 FROM alternates WHERE url = a.alternate AND alternate = a.url)
            ORDER BY u.file, a.line"""
        )
        return (OneWayLink(*row) for row in rows)


@contextmanager
def url_spool() -> Iterator[UrlSpool]:
    schema = """
        CREATE TABLE urls (url TEXT PRIMARY KEY, file TEXT, line INTEGER) WITHOUT ROWID;
        CREATE TABLE alternates (url TEXT, alternate TEXT, line INTEGER, PRIMARY KEY (url, alternate)) WITHOUT ROWID
    """
    with _scratch(schema) as db:
        yield UrlSpool(db)


class LinkSpool:
    """Links by the id of their target."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def fill(self, targets_and_sources: Iterable[tuple[int, int]]) -> None:
        self._db.executemany("INSERT INTO links VALUES (?, ?)", targets_and_sources)
        self._db.execute("CREATE INDEX by_target ON links (target, source)")

    def sources_of(self, target: int) -> list[int]:
        return [source for (source,) in self._db.execute("SELECT source FROM links WHERE target = ?", (target,))]


@contextmanager
def link_spool() -> Iterator[LinkSpool]:
    with _scratch("CREATE TABLE links (target INTEGER, source INTEGER)") as db:
        yield LinkSpool(db)
