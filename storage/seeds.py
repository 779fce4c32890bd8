"""The URLs of --from-sitemap, and which file gave each."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from storage import queries
from storage.database import Database
from storage.frontier import note_linked_as
from storage.packing import pack_alternates
from storage.records import Target

_ANY_FILE = 0  # several gave the URL, or format 1 did not say which


class Seed(NamedTuple):
    path: str
    lastmod: str | None
    alternates: Mapping[str, str]  # by tag, a path or a URL elsewhere


class SeedUpdate:
    """One reading of all sources, inside a transaction. A file is known by the names that lead to it from a source."""

    def __init__(self, db: Database) -> None:
        self._db = db
        db.execute("UPDATE seeds SET is_stale = 1")
        self._kept_files: set[int] = set()

    def file_id(self, trail: Sequence[str]) -> int:
        self._db.execute("INSERT OR IGNORE INTO seed_files (trail) VALUES (?)", (_joined(trail),))
        return int(self._db.execute("SELECT id FROM seed_files WHERE trail = ?", (_joined(trail),)).fetchone()[0])

    def add(self, seed: Seed, file_id: int) -> None:
        """Of several entries for one URL, the first with a date gives that; likewise its alternates."""
        alternates = [(tag, self._target(alternate)) for tag, alternate in seed.alternates.items()]
        self._db.execute(
            """INSERT INTO seeds (id, file, lastmod, alternates) VALUES (?, ?, ?, ?)
            ON CONFLICT (id) DO UPDATE SET is_stale = 0,
                file = iif(is_stale OR file = excluded.file, excluded.file, ?),
                lastmod = coalesce(iif(is_stale, NULL, lastmod), excluded.lastmod),
                alternates = coalesce(iif(is_stale, NULL, alternates), excluded.alternates)""",
            (self._target(seed.path), file_id, seed.lastmod, pack_alternates(alternates), _ANY_FILE),
        )

    def note_spelling(self, path: str, spelling: str) -> None:
        note_linked_as(self._db, path, spelling)

    def keep_those_of(self, trail: Sequence[str]) -> None:
        """What this file gave last time, or the files that it named. Shopify changes a part's query as it grows."""
        with_any_query = _joined(trail[:-1]) + trail[-1].partition("?")[0] + "?"
        self._kept_files.update(self._files_under(_joined(trail)) or self._files_under(with_any_query))
        self._kept_files.add(_ANY_FILE)

    def _files_under(self, start: str) -> list[int]:
        query = "SELECT id FROM seed_files WHERE trail BETWEEN :start AND :start || char(1114111)"
        return [file_id for (file_id,) in self._db.execute(query, {"start": start})]

    def finish(self) -> bool:
        """Returns whether any seed is left."""
        kept = json.dumps(list(self._kept_files))
        self._db.execute("DELETE FROM seeds WHERE is_stale AND file NOT IN (SELECT value FROM json_each(?))", (kept,))
        self._db.execute("DELETE FROM seed_files WHERE id NOT IN (SELECT file FROM seeds)")
        return bool(self._db.execute("SELECT 1 FROM seeds").fetchone())

    def _target(self, path_or_url: str) -> Target:
        if not path_or_url.startswith("/"):
            return path_or_url
        self._db.execute("INSERT OR IGNORE INTO urls (path) VALUES (?)", (path_or_url,))
        return queries.id_of(self._db, path_or_url) or path_or_url


def _joined(trail: Sequence[str]) -> str:
    return "".join(f"{name}\n" for name in trail)
