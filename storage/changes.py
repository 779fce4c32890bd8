"""Pending changes, the count of their blocks over all pages, and what that showed to be the template."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import NamedTuple

import msgspec

from storage.database import Database
from storage.lastmod import PendingChange, Snapshot
from storage.rows import unpacked

_DECODER = msgspec.msgpack.Decoder(PendingChange)
_SNAPSHOT_DECODER = msgspec.msgpack.Decoder(Snapshot)

_SAMPLE_PAGES = 20

# Any other page's change may be that of a bad night which was never published, so it waits for the next good answer.
_IS_READY = "run >= ? AND failing_since IS NULL AND outcome IN ('page', 'document')"

_CHECKED_PAGE = "id, path, run << 32 | checked_at"


class Kind(StrEnum):
    """What a page says of a hash."""

    OWN = "own"  # the block came or went in its own text
    ANYWHERE = "anywhere"  # or in a list of links
    OWN_NOISE = "own-noise"
    LISTED_NOISE = "listed-noise"
    # The hash is a shape:
    STAMP = "stamp"
    CLOCK = "clock"


class CheckedPage(NamedTuple):
    url_id: int
    path: str
    moment: int  # of its check: the run, and then the seconds


class Sighting(NamedTuple):
    hash: int
    kind: Kind
    page: CheckedPage
    shape: str | None = None  # of the page's URL, if what counts is the share of such pages
    quote: str | None = None


class Reach(NamedTuple):
    """The sightings of a hash on the pages of one shape."""

    hash: int
    kind: Kind
    shape: str | None
    pages: int
    quote: str | None
    first_moment: int
    sample: tuple[int, ...]  # ids of those pages


class TemplateChange(NamedTuple):
    hash: int
    kind: Kind
    pages: int
    quote: str | None
    crawl: int  # its first run


def save_pending(db: Database, url_id: int, change: PendingChange | None) -> None:
    if change is None:
        db.execute("DELETE FROM pending_changes WHERE id = ?", (url_id,))
    else:
        db.execute("REPLACE INTO pending_changes VALUES (?, ?)", (url_id, msgspec.msgpack.encode(change)))


def ready_to_settle(db: Database, crawl: int) -> Iterator[tuple[CheckedPage, PendingChange]]:
    rows = db.execute(
        f"""SELECT {_CHECKED_PAGE}, record FROM pending_changes CROSS JOIN pages USING (id) CROSS JOIN urls USING (id)
        WHERE {_IS_READY}""",
        (crawl,),
    )
    return ((CheckedPage(*page), unpacked(_DECODER, record)) for *page, record in rows)


def clear_settled(db: Database, crawl: int) -> None:
    page = "SELECT 1 FROM pages WHERE id = pending_changes.id"
    db.execute(f"DELETE FROM pending_changes WHERE EXISTS ({page} AND {_IS_READY})", (crawl,))


def checked_pages(db: Database, crawl: int) -> Iterator[CheckedPage]:
    """Less the pages that are new since the last publication, as no change could have been seen on them."""
    rows = db.execute(
        f"""SELECT {_CHECKED_PAGE} FROM pages CROSS JOIN urls USING (id) WHERE {_IS_READY} AND (
            id IN (SELECT id FROM listings) OR id IN (SELECT id FROM pending_changes)
            OR NOT EXISTS (SELECT 1 FROM listings))""",
        (crawl,),
    )
    return map(CheckedPage._make, rows)


def snapshot_of(db: Database, url_id: int) -> Snapshot | None:
    (packed,) = db.execute("SELECT snapshot FROM pages WHERE id = ?", (url_id,)).fetchone()
    return unpacked(_SNAPSHOT_DECODER, packed) if packed else None


def has_pending(db: Database) -> bool:
    return bool(db.execute("SELECT 1 FROM pending_changes").fetchone())


def pending_change(db: Database, url_id: int) -> PendingChange | None:
    row = db.execute("SELECT record FROM pending_changes WHERE id = ?", (url_id,)).fetchone()
    return unpacked(_DECODER, row[0]) if row else None


@contextmanager
def counting(db: Database, sightings: Iterable[Sighting]) -> Iterator[None]:
    """Inside a transaction. The counts are in a temporary table, as they can be too many for memory."""
    db.execute(
        """CREATE TEMP TABLE counts (hash, kind, shape, pages, quote, first_moment, sample,
        PRIMARY KEY (hash, kind, shape)) WITHOUT ROWID"""
    )
    db.executemany(
        f"""INSERT INTO counts VALUES (?, ?, ?, 1, ?, ?, ?) ON CONFLICT (hash, kind, shape) DO UPDATE SET
        pages = pages + 1, quote = coalesce(quote, excluded.quote),
        first_moment = min(first_moment, excluded.first_moment),
        sample = iif(pages < {_SAMPLE_PAGES}, sample || ',' || excluded.sample, sample)""",
        ((block, kind, shape or "", quote, page.moment, page.url_id) for block, kind, page, shape, quote in sightings),
    )
    yield
    db.execute("DROP TABLE counts")


def was_sighted(db: Database, block: int, kind: Kind) -> bool:
    return bool(db.execute("SELECT 1 FROM counts WHERE hash = ? AND kind = ?", (block, kind)).fetchone())


def reaches(db: Database) -> Iterator[Reach]:
    """By hash and kind. Noise is left out."""
    return _reaches(db, 1, "hash, kind")


def widest_reaches(db: Database, least_pages: int) -> Iterator[Reach]:
    return _reaches(db, least_pages, "pages DESC, hash, kind, shape")


def _reaches(db: Database, least_pages: int, order: str) -> Iterator[Reach]:
    query = f"SELECT * FROM counts WHERE pages >= ? AND kind NOT IN (?, ?) ORDER BY {order}"
    rows = db.execute(query, (least_pages, Kind.OWN_NOISE, Kind.LISTED_NOISE))
    for block, kind, shape, pages, quote, first_moment, sample in rows:
        yield Reach(block, Kind(kind), shape or None, pages, quote, first_moment, tuple(json.loads(f"[{sample}]")))


def notable_hashes(db: Database) -> Iterator[int]:
    return (block for (block,) in db.execute("SELECT hash FROM counts UNION ALL SELECT hash FROM template"))


def note_template(db: Database, found: Iterable[TemplateChange], now: int) -> None:
    """The column is_site_wide is not read, but SQLite 3.34 cannot drop it."""
    db.executemany("REPLACE INTO template VALUES (?, ?, ?, ?, 1, ?, ?)", ((*change, now) for change in found))


def forget_template(db: Database, before: int) -> None:
    db.execute("DELETE FROM template WHERE found_at < ?", (before,))


def template_change(db: Database, block: int, kind: Kind) -> TemplateChange | None:
    query = "SELECT hash, kind, pages, quote, crawl FROM template WHERE hash = ? AND kind = ?"
    row = db.execute(query, (block, kind)).fetchone()
    return TemplateChange(*row) if row else None


def widest_template_change(db: Database, crawl: int) -> TemplateChange | None:
    row = db.execute(
        """SELECT hash, kind, pages, quote, crawl FROM template WHERE crawl = ? AND kind = ?
        ORDER BY pages DESC, length(quote) DESC, hash LIMIT 1""",
        (crawl, Kind.OWN),
    ).fetchone()
    return TemplateChange(*row) if row else None


def site_stamps(db: Database) -> frozenset[int]:
    return frozenset(shape for (shape,) in db.execute("SELECT hash FROM template WHERE kind = ?", (Kind.STAMP,)))
