"""Pending changes, the count of their blocks over all pages, and what that showed to be the template."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import NamedTuple

import msgspec

from storage.database import Database
from storage.lastmod import PendingChange
from storage.rows import unpacked

_DECODER = msgspec.msgpack.Decoder(PendingChange)

# Any other page's change may be that of a bad night which was never published, so it waits for the next good answer.
_IS_READY = "run >= ? AND failing_since IS NULL AND outcome IN ('page', 'document')"


class Kind(StrEnum):
    """What a page says of a hash."""

    OWN = "own"  # the block came or went in its own text
    ANYWHERE = "anywhere"  # or in a list of links
    OWN_NOISE = "own-noise"
    LISTED_NOISE = "listed-noise"
    # The hash is a shape:
    STAMP = "stamp"
    CLOCK = "clock"


class Sighting(NamedTuple):
    hash: int
    kind: Kind
    quote: str | None = None


class TemplateChange(NamedTuple):
    pages: int
    quote: str | None
    is_site_wide: bool
    crawl: int  # its first run


def save_pending(db: Database, url_id: int, change: PendingChange | None) -> None:
    if change is None:
        db.execute("DELETE FROM pending_changes WHERE id = ?", (url_id,))
    else:
        db.execute("REPLACE INTO pending_changes VALUES (?, ?)", (url_id, msgspec.msgpack.encode(change)))


def ready_to_settle(db: Database, crawl: int) -> Iterator[tuple[int, PendingChange]]:
    rows = db.execute(f"SELECT id, record FROM pending_changes CROSS JOIN pages USING (id) WHERE {_IS_READY}", (crawl,))
    return ((url_id, unpacked(_DECODER, record)) for url_id, record in rows)


def clear_settled(db: Database, crawl: int) -> None:
    page = "SELECT 1 FROM pages WHERE id = pending_changes.id"
    db.execute(f"DELETE FROM pending_changes WHERE EXISTS ({page} AND {_IS_READY})", (crawl,))


def checked_pages(db: Database, crawl: int) -> Iterator[int]:
    return (url_id for (url_id,) in db.execute(f"SELECT id FROM pages WHERE {_IS_READY}", (crawl,)))


def has_pending(db: Database) -> bool:
    return bool(db.execute("SELECT 1 FROM pending_changes").fetchone())


def is_pending(db: Database, url_id: int) -> bool:
    return bool(db.execute("SELECT 1 FROM pending_changes WHERE id = ?", (url_id,)).fetchone())


@contextmanager
def counting(db: Database, sightings: Iterable[Sighting]) -> Iterator[None]:
    """Inside a transaction. The counts are in a temporary table, as they can be too many for memory."""
    db.execute("CREATE TEMP TABLE counts (hash, kind, quote, pages, PRIMARY KEY (hash, kind)) WITHOUT ROWID")
    db.executemany(
        """INSERT INTO counts VALUES (?, ?, ?, 1)
        ON CONFLICT (hash, kind) DO UPDATE SET pages = pages + 1, quote = coalesce(quote, excluded.quote)""",
        sightings,
    )
    yield
    db.execute("DROP TABLE counts")


def count_of(db: Database, block: int, kind: Kind) -> int:
    row = db.execute("SELECT pages FROM counts WHERE hash = ? AND kind = ?", (block, kind)).fetchone()
    return row[0] if row else 0


def notable_hashes(db: Database) -> Iterator[int]:
    return (block for (block,) in db.execute("SELECT hash FROM counts UNION ALL SELECT hash FROM template"))


def note_template(db: Database, least_pages: int, site_pages: int, crawl: int, now: int) -> None:
    db.execute(
        """REPLACE INTO template SELECT hash, kind, pages, quote, pages * 2 > ?, ?, ? FROM counts
        WHERE pages >= ? AND kind IN (?, ?, ?)""",
        (site_pages, crawl, now, least_pages, Kind.OWN, Kind.ANYWHERE, Kind.STAMP),
    )


def forget_template(db: Database, before: int) -> None:
    db.execute("DELETE FROM template WHERE found_at < ?", (before,))


def template_change(db: Database, block: int, kind: Kind) -> TemplateChange | None:
    query = "SELECT pages, quote, is_site_wide, crawl FROM template WHERE hash = ? AND kind = ?"
    row = db.execute(query, (block, kind)).fetchone()
    return TemplateChange(*row) if row else None


def widest_template_change(db: Database, crawl: int) -> TemplateChange | None:
    row = db.execute(
        """SELECT pages, quote, is_site_wide, crawl FROM template WHERE crawl = ? AND kind = ?
        ORDER BY pages DESC, length(quote) DESC, hash LIMIT 1""",
        (crawl, Kind.OWN),
    ).fetchone()
    return TemplateChange(*row) if row else None


def site_stamps(db: Database) -> frozenset[int]:
    return frozenset(shape for (shape,) in db.execute("SELECT hash FROM template WHERE kind = ?", (Kind.STAMP,)))
