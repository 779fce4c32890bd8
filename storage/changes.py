"""Pending changes, the count of their blocks over all pages, and what that showed to be the template."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import NamedTuple

import msgspec

from storage.database import Database
from storage.lastmod import PendingChange
from storage.records import Choice
from storage.rows import unpacked

_DECODER = msgspec.msgpack.Decoder(PendingChange)

_AWAITS = "id IN (SELECT id FROM pending_changes WHERE awaits_siblings)"
# Any other page's change may be that of a bad night which was never published, so it waits for the next good answer.
_IS_READY = f"(run >= ? OR {_AWAITS}) AND failing_since IS NULL AND outcome IN ('page', 'document')"
_CHECKED_PAGE = f"id, path, run, choice = {Choice.HINTED}, {_AWAITS}"
_TEMPLATE_CHANGES = "SELECT pages, quote, is_site_wide, crawl, earlier_crawl FROM template"


class SeenAs(StrEnum):
    """What a page's vote says of a hash. The tables have it in the column `kind`."""

    OWN = "own"  # the block came or went in its own text
    ANYWHERE = "anywhere"  # or in a list of links
    OWN_NOISE = "own-noise"
    LISTED_NOISE = "listed-noise"
    # The hash is a shape:
    STAMP = "stamp"
    CLOCK = "clock"
    COUNTER = "counter"  # in a vote, the hash is still the block's


class CheckedPage(NamedTuple):
    url_id: int
    path: str
    run: int
    was_hinted: bool = False
    awaits_siblings: bool = False  # an earlier publication has left its change pending


class Peers(NamedTuple):
    """The checked pages of one kind."""

    name: str = ""
    size: int = 0


class Vote(NamedTuple):
    hash: int
    seen_as: SeenAs
    peers: Peers = Peers()  # of the page, if what counts is the share of those
    quote: str | None = None


class TemplateChange(NamedTuple):
    pages: int
    quote: str | None
    is_site_wide: bool
    crawl: int  # the first run of the last crawl that saw it
    earlier_crawl: int  # likewise, of the one before; -1 if there was none


def save_pending(db: Database, url_id: int, change: PendingChange | None) -> None:
    if change is None:
        db.execute("DELETE FROM pending_changes WHERE id = ?", (url_id,))
    else:
        upsert = "INSERT INTO pending_changes VALUES (?, ?, 0) ON CONFLICT (id) DO UPDATE SET record = excluded.record"
        db.execute(upsert, (url_id, msgspec.msgpack.encode(change)))


def ready_to_settle(db: Database, crawl: int) -> Iterator[tuple[CheckedPage, PendingChange]]:
    tables = "pending_changes CROSS JOIN pages USING (id) CROSS JOIN urls USING (id)"
    for *page, record in db.execute(f"SELECT {_CHECKED_PAGE}, record FROM {tables} WHERE {_IS_READY}", (crawl,)):
        yield CheckedPage(*page), unpacked(_DECODER, record)


def ready_and_alike(db: Database, crawl: int, least: int) -> list[list[int]]:
    """The ids of changed pages that now have the same main text, in groups of at least so many."""
    rows = db.execute(
        f"""SELECT json_group_array(id) FROM pending_changes CROSS JOIN pages USING (id) WHERE {_IS_READY}
        GROUP BY fingerprint HAVING count(*) >= ?""",
        (crawl, least),
    )
    return [json.loads(ids) for (ids,) in rows]


def pending_at(db: Database, url_id: int) -> PendingChange | None:
    row = db.execute("SELECT record FROM pending_changes WHERE id = ?", (url_id,)).fetchone()
    return unpacked(_DECODER, row[0]) if row else None


def clear_settled(db: Database, crawl: int, but_for: Iterable[int]) -> None:
    values = (json.dumps(list(but_for)), crawl)
    is_kept = "id IN (SELECT value FROM json_each(?))"
    page = "SELECT 1 FROM pages WHERE id = pending_changes.id"
    db.execute(f"DELETE FROM pending_changes WHERE NOT {is_kept} AND EXISTS ({page} AND {_IS_READY})", values)
    db.execute(f"UPDATE pending_changes SET awaits_siblings = 1 WHERE {is_kept}", values[:1])


def checked_pages(db: Database, crawl: int) -> Iterator[CheckedPage]:
    """The crawl's pages, less those that are new since the last publication, as they could show no change."""
    rows = db.execute(
        f"""SELECT {_CHECKED_PAGE} FROM pages CROSS JOIN urls USING (id) WHERE {_IS_READY} AND (
            id IN (SELECT id FROM listings) OR id IN (SELECT id FROM pending_changes)
            OR NOT EXISTS (SELECT 1 FROM listings))""",
        (crawl,),
    )
    return map(CheckedPage._make, rows)


def has_pending(db: Database) -> bool:
    return bool(db.execute("SELECT 1 FROM pending_changes").fetchone())


@contextmanager
def counting(db: Database, votes: Iterable[Vote]) -> Iterator[None]:
    """Inside a transaction. The counts are in a temporary table, as they can be too many for memory."""
    columns = "hash, kind, peers, size, quote, pages"
    db.execute(f"CREATE TEMP TABLE counts ({columns}, PRIMARY KEY (hash, kind, peers)) WITHOUT ROWID")
    db.executemany(
        """INSERT INTO counts VALUES (?, ?, ?, ?, ?, 1)
        ON CONFLICT (hash, kind, peers) DO UPDATE SET pages = pages + 1, quote = coalesce(quote, excluded.quote)""",
        ((block, seen_as, *peers, quote) for block, seen_as, peers, quote in votes),
    )
    yield
    db.execute("DROP TABLE counts")


def count_of(db: Database, block: int, seen_as: SeenAs, peers: Peers | None = None) -> int:
    query = "SELECT sum(pages) FROM counts WHERE hash = ? AND kind = ? AND peers = coalesce(?, peers)"
    return db.execute(query, (block, seen_as, peers and peers.name)).fetchone()[0] or 0


def notable_hashes(db: Database) -> Iterator[int]:
    return (block for (block,) in db.execute("SELECT hash FROM counts UNION ALL SELECT hash FROM template"))


def note_template(db: Database, least_pages: int, least_if_all: int, site_pages: int, crawl: int, now: int) -> None:
    """A change must have reached `least_pages` among the kinds of which it reached most, or all of a kind."""
    db.execute(
        """INSERT INTO template SELECT hash, kind, sum(pages), max(quote), sum(pages) * 2 > ?, ?, ?, -1 FROM counts
        WHERE kind NOT IN (?, ?, ?) GROUP BY hash, kind
        HAVING sum(iif(pages * 2 > size, pages, 0)) >= ? OR max(iif(pages = size, pages, 0)) >= ?
        ON CONFLICT (hash, kind) DO UPDATE SET pages = excluded.pages, quote = excluded.quote,
            is_site_wide = excluded.is_site_wide, found_at = excluded.found_at, crawl = excluded.crawl,
            earlier_crawl = iif(crawl < excluded.crawl, crawl, earlier_crawl)""",
        (site_pages, crawl, now, SeenAs.OWN_NOISE, SeenAs.LISTED_NOISE, SeenAs.COUNTER, least_pages, least_if_all),
    )


def quotes_of_counters(db: Database, least_pages: int) -> Iterator[str]:
    rows = db.execute("SELECT quote FROM counts WHERE kind = ? AND pages >= ?", (SeenAs.COUNTER, least_pages))
    return (quote for (quote,) in rows)


def note_counters(db: Database, shapes: Iterable[int], crawl: int, now: int) -> None:
    rows = ((shape, SeenAs.COUNTER, crawl, now) for shape in shapes)
    db.executemany("REPLACE INTO template VALUES (?, ?, 0, NULL, 0, ?, ?, -1)", rows)


def forget_template(db: Database, before: int) -> None:
    db.execute("DELETE FROM template WHERE found_at < ?", (before,))


def template_change(db: Database, block: int, seen_as: SeenAs) -> TemplateChange | None:
    row = db.execute(f"{_TEMPLATE_CHANGES} WHERE hash = ? AND kind = ?", (block, seen_as)).fetchone()
    return TemplateChange(*row) if row else None


def widest_template_change(db: Database, crawl: int) -> TemplateChange | None:
    query = f"{_TEMPLATE_CHANGES} WHERE crawl = ? AND kind = ? ORDER BY pages DESC, length(quote) DESC, hash"
    row = db.execute(f"{query} LIMIT 1", (crawl, SeenAs.OWN)).fetchone()
    return TemplateChange(*row) if row else None


def site_stamps(db: Database) -> frozenset[int]:
    return frozenset(shape for (shape,) in db.execute("SELECT hash FROM template WHERE kind = ?", (SeenAs.STAMP,)))
