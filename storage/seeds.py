"""The URLs of --from-sitemap, and which file gave each. A file is known by the names that lead to it from a source."""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from storage.database import Database
from storage.frontier import add_url, note_linked_as
from storage.hints import Clue
from storage.packing import pack_alternates

_ANY_FILE = 0  # several gave the URL, or format 1 did not say which

# Of several entries for one URL, the first with a date gives that; likewise its alternates.
_ADD_SEED = """
    INSERT INTO seeds (id, file, lastmod, alternates) VALUES (?, ?, ?, ?)
    ON CONFLICT (id) DO UPDATE SET is_stale = 0,
        file = iif(is_stale OR file = excluded.file, excluded.file, ?),
        lastmod = coalesce(iif(is_stale, NULL, lastmod), excluded.lastmod),
        alternates = coalesce(iif(is_stale, NULL, alternates), excluded.alternates)
"""
_HINT_RISEN_DATES = """
    INSERT OR IGNORE INTO hints (id, clue)
    SELECT id, ? FROM seeds s LEFT JOIN old_seeds old USING (id) CROSS JOIN pages p USING (id)
    WHERE s.lastmod IS NOT old.lastmod AND (s.lastmod IS NULL  -- as a date is if it is the present
        OR s.lastmod > coalesce(old.lastmod, strftime('%Y-%m-%dT%H:%M:%SZ', p.checked_at, 'unixepoch')))
"""
_HINT_TAKEN_UP = """
    INSERT OR IGNORE INTO hints (id, clue) SELECT id, ? FROM seeds CROSS JOIN urls USING (id)
    WHERE id NOT IN (SELECT id FROM old_seeds) AND state IN ('unlisted', 'failed')
"""
_HINT_DROPPED = """
    INSERT OR IGNORE INTO hints (id, clue) SELECT id, ? FROM old_seeds WHERE id NOT IN (SELECT id FROM seeds)
"""


class Seed(NamedTuple):
    path: str
    trail: tuple[str, ...]  # the names that lead to its file
    alternates: Mapping[str, str]  # by tag, a path or a URL elsewhere
    lastmod: str | None = None
    spelling: str | None = None


class Seeds(NamedTuple):
    """One reading of all sources."""

    sources: Sequence[str]
    found: Iterable[Seed]
    dead_parts: list[tuple[str, ...]]  # the trails of the files that could not be read


def replace_seeds(db: Database, seeds: Seeds) -> bool:
    """A dead part keeps the seeds that it gave last time. A change is a hint. Returns whether any seed is left."""

    @cache
    def file_id(trail: tuple[str, ...]) -> int:
        db.execute("INSERT OR IGNORE INTO seed_files (trail) VALUES (?)", (_joined(trail),))
        return int(db.execute("SELECT id FROM seed_files WHERE trail = ?", (_joined(trail),)).fetchone()[0])

    kept_files = [file for trail in seeds.dead_parts for file in _files_of(db, trail)]
    db.execute("CREATE TEMP TABLE old_seeds (id INTEGER PRIMARY KEY, lastmod TEXT)")
    db.execute("INSERT INTO old_seeds SELECT id, lastmod FROM seeds")
    db.execute("UPDATE seeds SET is_stale = 1")
    for seed in seeds.found:
        alternates = packed_group(db, seed.alternates)
        db.execute(_ADD_SEED, (add_url(db, seed.path), file_id(seed.trail), seed.lastmod, alternates, _ANY_FILE))
        if seed.spelling:
            note_linked_as(db, seed.path, seed.spelling)
    db.execute(
        "DELETE FROM seeds WHERE is_stale AND file NOT IN (SELECT value FROM json_each(?))", (json.dumps(kept_files),)
    )
    db.execute("DELETE FROM seed_files WHERE id NOT IN (SELECT file FROM seeds)")
    if seeds.sources:
        db.execute(_HINT_RISEN_DATES, (Clue.SOURCE_DATE,))
        db.execute(_HINT_TAKEN_UP, (Clue.RETURN,))
        db.execute(_HINT_DROPPED, (Clue.SOURCE_DROP,))
    db.execute("DROP TABLE old_seeds")
    return bool(db.execute("SELECT 1 FROM seeds").fetchone())


def _files_of(db: Database, trail: Sequence[str]) -> list[int]:
    """This file, or the files that it named. Shopify changes a part's query as it grows."""
    query = "SELECT id FROM seed_files WHERE trail BETWEEN :start AND :start || char(1114111)"
    with_any_query = _joined(trail[:-1]) + trail[-1].partition("?")[0] + "?"
    rows = db.execute(query, {"start": _joined(trail)}).fetchall() or db.execute(query, {"start": with_any_query})
    return [_ANY_FILE, *(file_id for (file_id,) in rows)]


def packed_group(db: Database, alternates: Mapping[str, str]) -> str | None:
    """`alternates` has a path, or a URL elsewhere, for each tag."""
    return pack_alternates([(tag, add_url(db, url) if url.startswith("/") else url) for tag, url in alternates.items()])


def _joined(trail: Sequence[str]) -> str:
    return "".join(f"{name}\n" for name in trail)
