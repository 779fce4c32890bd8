"""What has been published, how each publication changed it, and what IndexNow has yet to hear."""

from collections.abc import Iterable, Iterator
from enum import StrEnum

import msgspec

from storage.database import Database
from storage.errors import UnreadableRecord
from storage.hints import Clue
from storage.records import Choice, Layout
from storage.rows import PUBLISHED_PATH

_PRIORITY = "substr(:priorities, id + 1, 1)"
_IS_LISTED = f"{_PRIORITY} > x'00'"


class Change(StrEnum):
    ADDED = "added"
    CHANGED = "changed"
    REMOVED = "removed"


def record_publication(db: Database, crawl: int, priorities: bytes) -> None:
    """Compares the listed URLs with the last publication. `crawl` names the crawl or refresh that this one ends.

    `priorities` has a byte for each id: its priority in tenths, or 0 if it is not listed.
    """
    values = {"crawl": crawl, "priorities": priorities}
    db.execute(
        f"""UPDATE listings SET revision = NULL, change = 'removed', crawl = :crawl, sent = 0
        WHERE revision IS NOT NULL AND NOT {_IS_LISTED}""",
        values,
    )
    db.execute(
        f"""INSERT INTO listings SELECT id, coalesce(p.revision, 0), 'added', :crawl, 0, NULL, {_PRIORITY}
        FROM urls LEFT JOIN pages p USING (id) WHERE {_IS_LISTED}
        ON CONFLICT (id) DO UPDATE SET change = iif(revision IS NULL, 'added', 'changed'),
            revision = excluded.revision, crawl = excluded.crawl, sent = 0
        WHERE revision IS NOT excluded.revision""",
        values,
    )
    db.execute(f"UPDATE listings SET priority = {_PRIORITY} WHERE priority IS NOT {_PRIORITY}", values)


def published_priorities(db: Database) -> Iterator[tuple[int, int]]:
    """Each id with its priority in tenths."""
    rows = db.execute("SELECT id, priority FROM listings WHERE revision NOT NULL AND priority NOT NULL")
    return ((url_id, priority[0]) for url_id, priority in rows)


def published_priority(db: Database, url_id: int) -> float | None:
    row = db.execute("SELECT priority FROM listings WHERE id = ? AND priority NOT NULL", (url_id,)).fetchone()
    return row[0][0] / 10 if row else None


def is_published(db: Database, url_id: int) -> bool:
    return bool(db.execute("SELECT 1 FROM listings WHERE id = ? AND revision NOT NULL", (url_id,)).fetchone())


def first_and_last_at(db: Database, path: str) -> list[int]:
    """Of the published URLs that have this path, with any query, the one that was met first and the one met last."""
    row = db.execute(
        """SELECT min(id), max(id) FROM (SELECT id FROM urls WHERE path = :path
            UNION ALL SELECT id FROM urls WHERE path BETWEEN :path || '?' AND :path || '@' LIMIT 200)
        CROSS JOIN listings USING (id) WHERE revision NOT NULL""",
        {"path": path},
    ).fetchone()
    return list(filter(None, row))


def count_published(db: Database) -> int:
    return int(db.execute("SELECT count(revision) FROM listings").fetchone()[0])


def oldest_check(db: Database) -> int | None:
    """Of the published pages."""
    query = "SELECT min(checked_at) FROM listings l CROSS JOIN pages USING (id) WHERE l.revision NOT NULL"
    oldest: int | None = db.execute(query).fetchone()[0]
    return oldest


def sample(db: Database, first_run: int) -> Iterator[tuple[int, Choice, bool]]:
    """The sitemap's or a source's pages that this crawl has checked with no hint, how, and whether each fails."""
    rows = db.execute(
        """SELECT id, choice, failing_since NOT NULL FROM pages WHERE run >= ? AND choice != ?
            AND coalesce((SELECT revision NOT NULL FROM listings WHERE id = pages.id), id IN (SELECT id FROM seeds))""",
        (first_run, Choice.HINTED),
    )
    return ((url_id, Choice(choice), is_failing) for url_id, choice, is_failing in rows)


def with_unconfirmed_answers(db: Database, before_run: float, grace_seconds: int) -> Iterator[int]:
    """The published pages with a new answer that has not been published, and that is not to be believed yet.

    It is from before that run, or the page has lately begun to fail, or it names a URL that waits for a check.
    """
    rows = db.execute(
        """SELECT id FROM hints CROSS JOIN listings l USING (id) CROSS JOIN pages p USING (id)
        WHERE clue = ? AND l.revision NOT NULL AND (
            run < ?
            OR failing_since > checked_at - ?
            OR EXISTS (SELECT 1 FROM hints WHERE id = p.target AND clue = ?)
            OR (SELECT state FROM urls WHERE id = p.target) = 'queued')""",
        (Clue.UNPUBLISHED, before_run, grace_seconds, Clue.ORIGINAL),
    )
    return (url_id for (url_id,) in rows)


def unconfirmed_copies(db: Database, first_run: int, changed_after: int) -> Iterator[tuple[int, int | None]]:
    """The published pages that look like copies, each with its original if it has one.

    That is confirmed if this crawl has checked both, unless the page has lately lost its links, as to a maintenance
    page. Without an original, it must have stood still and have no query: the stale pages of a list that has shifted
    may show all that a later page does.
    """
    return db.execute(
        """SELECT m.id, original.id FROM marks m CROSS JOIN listings l ON l.id = m.id CROSS JOIN pages p ON p.id = m.id
        CROSS JOIN urls u ON u.id = m.id LEFT JOIN pages original ON original.id = m.evidence
        WHERE mark = 'copy' AND l.revision NOT NULL AND (p.run < :run OR p.outcome_changed_at > :changed_after
            OR iif(original.id IS NULL, instr(u.path, '?') OR p.changed_at > :changed_after, original.run < :run))""",
        {"run": first_run, "changed_after": changed_after},
    )


def load_layout(db: Database, output: str) -> Layout:
    row = db.execute("SELECT record FROM layouts WHERE output = ?", (output,)).fetchone()
    try:
        return msgspec.json.decode(row[0], type=Layout) if row else Layout()
    except msgspec.DecodeError as error:
        raise UnreadableRecord("the record of the sitemap's parts is unreadable") from error


def save_layout(db: Database, output: str, layout: Layout) -> None:
    db.execute("REPLACE INTO layouts VALUES (?, ?)", (output, msgspec.json.encode(layout).decode()))


def unreached_ids(db: Database, walk: int) -> Iterator[int]:
    """The published URLs that this walk has not met."""
    query = "SELECT id FROM listings CROSS JOIN urls USING (id) WHERE revision NOT NULL AND walk < ?"
    return (url_id for (url_id,) in db.execute(query, (walk,)))


def published_paths(db: Database) -> Iterator[str]:
    return (path for (path,) in db.execute("SELECT path FROM listings JOIN urls USING (id) WHERE revision NOT NULL"))


def count_changes(db: Database, crawl: int) -> dict[Change, int]:
    columns = ", ".join(f"count(*) FILTER (WHERE change = '{change}')" for change in Change)
    counts = db.execute(f"SELECT {columns} FROM listings WHERE crawl = ?", (crawl,)).fetchone()
    return dict(zip(Change, counts, strict=True))


def changed_paths(db: Database, crawl: int, change: Change) -> Iterator[str]:
    rows = db.execute(
        f"SELECT {PUBLISHED_PATH} FROM listings JOIN urls u USING (id) WHERE crawl = ? AND change = ? ORDER BY path",
        (crawl, change),
    )
    return (path for (path,) in rows)


def unsent(db: Database, key: int, after_id: int, limit: int) -> dict[int, str]:
    """Also those that were sent with another key than this, which was never confirmed."""
    rows = db.execute(
        f"""SELECT id, {PUBLISHED_PATH} FROM listings JOIN urls u USING (id)
        WHERE (NOT sent OR unconfirmed_key != ?) AND id > ? ORDER BY id LIMIT ?""",
        (key, after_id, limit),
    )
    return dict(rows)


def mark_sent(db: Database, ids: Iterable[int], unconfirmed_key: int | None) -> None:
    rows = ((unconfirmed_key, url_id) for url_id in ids)
    db.executemany("UPDATE listings SET sent = 1, unconfirmed_key = ? WHERE id = ?", rows)
