"""Scratch databases, so that a million entries can be merged or compared without holding them in memory."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager


@contextmanager
def _scratch(schema: str) -> Iterator[sqlite3.Connection]:
    try:
        # SQLite keeps a nameless database in the temporary folder and removes it even after a kill.
        with closing(sqlite3.connect("", isolation_level=None)) as db:
            db.executescript(f"PRAGMA cache_size = -32000; {schema}; BEGIN")
            yield db
    except sqlite3.OperationalError as error:
        raise OSError(0, f"{error}, in the temporary folder") from error


class TagConflict(Exception):
    def __init__(self, tag: str, first: str, second: str) -> None:
        super().__init__(f"the language {tag} is given to both {first} and {second}")


class EntrySpool:
    """Entries by URL in first-seen order, and the language groups they belong to."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def add(self, url: str, fields: str, inherited_date: str | None = None) -> None:
        """`fields` is a JSON object, laid over whatever the URL had."""
        self._db.execute(
            """INSERT INTO entries (url, fields, inherited) VALUES (?1, ?2, ?3)
            ON CONFLICT (url) DO UPDATE SET fields = json_patch(fields, ?2), inherited = coalesce(?3, inherited)""",
            (url, fields, inherited_date),
        )

    def field(self, url: str, name: str) -> str | None:
        query = "SELECT json_extract(fields, '$.' || ?) FROM entries WHERE url = ?"
        value: str | None = self._db.execute(query, (name, url)).fetchone()[0]
        return value

    def link(self, members: list[tuple[str, str]]) -> None:
        """Makes one group of these (tag, URL) pairs and of the groups they are in already."""
        query = "SELECT coalesce(family, id) FROM entries WHERE url = ?"
        family, *others = sorted({self._db.execute(query, (url,)).fetchone()[0] for _, url in members})
        for other in others:
            members = [*self._members(other), *members]
            self._db.execute("DELETE FROM tags WHERE family = ?", (other,))
        known = dict(self._members(family))
        for tag, url in members:
            if tag not in known:
                known[tag] = url
                self._db.execute("INSERT INTO tags VALUES (?, ?, ?)", (family, tag, url))
                self._db.execute("UPDATE entries SET family = ? WHERE url = ?", (family, url))
            elif known[tag] != url:
                raise TagConflict(tag, known[tag], url)

    def __iter__(self) -> Iterator[tuple[str, str, str | None, dict[str, str]]]:
        """Each URL with its fields, its inherited date and its whole group."""
        for url, fields, inherited, family in self._db.execute("SELECT url, fields, inherited, family FROM entries"):
            yield url, fields, inherited, dict(self._members(family)) if family else {}

    def _members(self, family: int) -> list[tuple[str, str]]:
        return self._db.execute("SELECT tag, url FROM tags WHERE family = ? ORDER BY tag", (family,)).fetchall()


@contextmanager
def entry_spool() -> Iterator[EntrySpool]:
    schema = """
        CREATE TABLE entries (id INTEGER PRIMARY KEY, url TEXT UNIQUE, fields TEXT, inherited TEXT, family INTEGER);
        CREATE TABLE tags (family INTEGER, tag TEXT, url TEXT, PRIMARY KEY (family, tag)) WITHOUT ROWID
    """
    with _scratch(schema) as db:
        yield EntrySpool(db)


class UrlSpool:
    """The URLs of a sitemap under check, where each stands, and which alternates each names."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def add(self, url: str, file: str, line: int) -> tuple[str, int] | None:
        """Returns the file and line of an earlier entry for the same URL."""
        if self._db.execute("INSERT OR IGNORE INTO urls VALUES (?, ?, ?)", (url, file, line)).rowcount:
            return None
        first_file, first_line = self._db.execute("SELECT file, line FROM urls WHERE url = ?", (url,)).fetchone()
        return first_file, first_line

    def add_alternate(self, url: str, alternate: str, line: int) -> None:
        self._db.execute("INSERT OR IGNORE INTO alternates VALUES (?, ?, ?)", (url, alternate, line))

    def unreturned(self) -> Iterator[tuple[str, int, str, str, bool]]:
        """File, line, URL and alternate of each one-way pair, and whether the alternate has an entry at all."""
        return self._db.execute(
            """SELECT u.file, a.line, a.url, a.alternate, a.alternate IN (SELECT url FROM urls)
            FROM alternates a JOIN urls u USING (url)
            WHERE NOT EXISTS (SELECT 1 FROM alternates WHERE url = a.alternate AND alternate = a.url)
            ORDER BY u.file, a.line"""
        )


@contextmanager
def url_spool() -> Iterator[UrlSpool]:
    schema = """
        CREATE TABLE urls (url TEXT PRIMARY KEY, file TEXT, line INTEGER) WITHOUT ROWID;
        CREATE TABLE alternates (url TEXT, alternate TEXT, line INTEGER, PRIMARY KEY (url, alternate)) WITHOUT ROWID
    """
    with _scratch(schema) as db:
        yield UrlSpool(db)
