"""The step from format 2 to format 3. It imports no record, as those change while a step must not."""

import json
import re
import sqlite3
import struct
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple
from urllib.parse import unquote

import msgspec

from storage.errors import UnreadableRecord

_BATCH = 20_000

SCRIPT = """
    -- Other spellings of the path, which differ in their escapes. records.Url describes them.
    ALTER TABLE urls ADD COLUMN linked_as TEXT;
    ALTER TABLE urls ADD COLUMN spelling TEXT;

    -- The hreflang group that an audited sitemap gives.
    ALTER TABLE entries ADD COLUMN alternates TEXT;
    CREATE INDEX entries_with_alternates ON entries (id) WHERE alternates NOT NULL;

    ALTER TABLE sitemap_errors RENAME TO sitemap_problems;
    ALTER TABLE sitemap_problems ADD COLUMN severity TEXT NOT NULL DEFAULT 'error';

    -- For a check of a move. moves.MoveRow describes the columns.
    CREATE TABLE old_urls (
        number INTEGER PRIMARY KEY,
        url TEXT NOT NULL UNIQUE,
        is_stale INTEGER NOT NULL DEFAULT 0,
        final_url TEXT,
        final_status INTEGER,
        hops INTEGER,
        verdict TEXT,
        detail TEXT
    );

    -- The filter combinations that format 1 did not fetch, and the URLs that format 2's families held, keep their
    -- reasons. Any that still waited for one return to the queue.
    UPDATE urls SET state = 'self-feeding' WHERE state = 'facets';
    UPDATE urls SET state = coalesce(
        (SELECT verdict FROM held h JOIN families f ON f.id = h.family WHERE h.id = urls.id), 'queued')
        WHERE state = 'held';
    -- Format 2 judged its doubtful pages when the walk ended. If it had not, they have to be read again.
    CREATE TEMP TABLE unjudged AS SELECT id FROM assessments JOIN urls USING (id)
        WHERE state = 'listable' AND novelty < 3 AND NOT (SELECT json_extract(record, '$.finished') FROM crawl);
    UPDATE pages SET run = 0 WHERE id IN (SELECT id FROM unjudged);
    UPDATE urls SET state = 'queued' WHERE id IN (SELECT id FROM unjudged);
    DROP TABLE unjudged;
    DROP TABLE families;
    DROP TABLE held;
    DROP TABLE assessments;

    -- What junk detection has learned. `kinds.py` and `marks.py` describe the columns.
    CREATE TABLE kinds (id INTEGER PRIMARY KEY, waiting INTEGER NOT NULL, verdict TEXT, record TEXT NOT NULL);
    CREATE TABLE held (id INTEGER PRIMARY KEY, kind INTEGER NOT NULL, turn INTEGER, is_sample INTEGER NOT NULL);
    CREATE INDEX waiting ON held (kind, turn) WHERE turn IS NOT NULL;
    CREATE TABLE unproven (id INTEGER PRIMARY KEY, kind INTEGER, is_barren INTEGER NOT NULL);
    INSERT INTO unproven SELECT id, NULL, id NOT IN (SELECT id FROM fruit) FROM marks WHERE mark = 'sample';
    DROP TABLE fruit;
    CREATE TABLE counters (shape INTEGER PRIMARY KEY);

    -- What the order of checks rests on. records.Check, records.Activity and `hints.py` describe the columns.
    ALTER TABLE pages ADD COLUMN choice INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE pages ADD COLUMN finds REAL NOT NULL DEFAULT 0;
    ALTER TABLE pages ADD COLUMN days_watched REAL NOT NULL DEFAULT 30;
    ALTER TABLE pages ADD COLUMN cards INTEGER NOT NULL DEFAULT 0;
    CREATE TABLE cards (id INTEGER PRIMARY KEY, latest BLOB NOT NULL);
    CREATE TABLE hints (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        id INTEGER NOT NULL,
        clue TEXT NOT NULL,
        list TEXT NOT NULL DEFAULT '',
        UNIQUE (id, clue)
    );
    CREATE TABLE trust (clue TEXT, list TEXT, taken REAL NOT NULL, proved REAL NOT NULL, PRIMARY KEY (clue, list));
    INSERT INTO hints (id, clue) SELECT id, 'unpublished' FROM pages
        WHERE changed_at > (SELECT strftime('%s', json_extract(record, '$.published_at')) + 0 FROM crawl);

    -- The published priority, as one byte of tenths.
    ALTER TABLE listings ADD COLUMN priority BLOB;
    -- The last crawl before `crawl` that saw the same change to the template.
    ALTER TABLE template ADD COLUMN earlier_crawl INTEGER NOT NULL DEFAULT -1;
    -- Whether a publication has left the change pending, for lack of other pages to compare it with.
    ALTER TABLE pending_changes ADD COLUMN awaits_siblings INTEGER NOT NULL DEFAULT 0;
"""

_ALIKE = """
    SELECT json_group_array(json_array(id, u.path, hex(p.links), l.revision NOT NULL))
    FROM pages p JOIN urls u USING (id) LEFT JOIN listings l USING (id)
    WHERE p.outcome = 'page' AND p.likeness NOT NULL AND p.target IS NULL AND json_type(p.facts, '$.noindex') IS NULL
        AND (p.alternates IS NULL OR EXISTS (SELECT 1 FROM listings))
    GROUP BY p.likeness, json_extract(p.facts, '$.title') HAVING count(*) > 1
"""
_MARK_COPY = "REPLACE INTO marks SELECT 'copy', id, likeness, ? FROM pages WHERE id = ?"
_ENDING = re.compile(r"(/index)?\.html?$")


def convert_rows(db: sqlite3.Connection, progress: Callable[[int, int], None]) -> None:
    _convert_crawl(db)
    _mark_second_spellings(db)
    (last,) = db.execute("SELECT coalesce(max(id), 0) FROM pages WHERE blocks NOT NULL").fetchone()
    for first in range(0, last, _BATCH):
        progress(first, last)
        query = "SELECT id, blocks FROM pages WHERE id > ? AND id <= ? AND blocks NOT NULL"
        rows = db.execute(query, (first, first + _BATCH)).fetchall()
        db.executemany("UPDATE pages SET blocks = ? WHERE id = ?", [(_converted(old), url_id) for url_id, old in rows])


def _convert_crawl(db: sqlite3.Connection) -> None:
    """A refresh under --recheck-after was a partial one."""
    row = db.execute("SELECT record FROM crawl").fetchone()
    if row is None:
        return
    try:
        record = json.loads(row[0])
        record["is_partial"] = bool(record["options"].get("recheck_after")) and record["first_run"] > 1
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UnreadableRecord("the crawl's record is unreadable") from error
    db.execute("UPDATE crawl SET record = ?", (json.dumps(record),))


def _converted(blocks: bytes) -> bytes:
    try:
        text, link_texts, media, _ = msgspec.msgpack.decode(blocks)
        return msgspec.msgpack.encode([text + media, sum(_ids(link_texts))])
    except (ValueError, TypeError, struct.error, msgspec.DecodeError) as error:
        raise UnreadableRecord("a page's content is unreadable") from error


class _Spelling(NamedTuple):
    """The one that was listed sorts first."""

    is_unpublished: bool
    has_query: bool
    length: int
    path: str
    id: int
    links: tuple[int, ...]


def _mark_second_spellings(db: sqlite3.Connection) -> None:
    """Format 2 worked these out for each sitemap. Now they need a mark, until they are read again."""
    for (alike,) in db.execute(_ALIKE):
        by_name = defaultdict(list)
        for url_id, path, links, is_published in json.loads(alike):
            name = _ENDING.sub("", unquote(path.partition("?")[0]).casefold()).strip("/")
            by_name[name].append(
                _Spelling(not is_published, "?" in path, len(path), path, url_id, _ids(bytes.fromhex(links)))
            )
        for spellings in by_name.values():
            db.executemany(_MARK_COPY, _copies_among(spellings))


def _copies_among(spellings: list[_Spelling]) -> Iterator[tuple[int, int]]:
    """Each original with its copy."""
    ids = {spelling.id for spelling in spellings}
    originals: dict[frozenset[int], _Spelling] = {}
    for spelling in sorted(spellings):
        original = originals.setdefault(frozenset(spelling.links) - ids, spelling)
        if spelling != original and spelling.is_unpublished and (spelling.has_query or not original.is_unpublished):
            yield original.id, spelling.id


def _ids(packed: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(packed) // 4}I", packed)
