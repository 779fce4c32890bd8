"""What has been published, how each publication changed it, and what IndexNow has yet to hear."""

from collections.abc import Iterable, Iterator
from enum import StrEnum

import msgspec

from storage.database import Database
from storage.errors import UnreadableRecord
from storage.records import Layout
from storage.rows import PUBLISHED_PATH

_IS_LISTED = "substr(:is_listed, id + 1, 1) = x'01'"


class Change(StrEnum):
    ADDED = "added"
    CHANGED = "changed"
    REMOVED = "removed"


def record_publication(db: Database, crawl: int, is_listed: bytes) -> None:
    """Compares the listed URLs with the last publication. `crawl` names the crawl or refresh that this one ends.

    `is_listed` has a byte for each id, 1 or 0.
    """
    values = {"crawl": crawl, "is_listed": is_listed}
    db.execute(
        f"""UPDATE listings SET revision = NULL, change = 'removed', crawl = :crawl, sent = 0
        WHERE revision IS NOT NULL AND NOT {_IS_LISTED}""",
        values,
    )
    db.execute(
        f"""INSERT INTO listings SELECT id, revision, 'added', :crawl, 0, NULL FROM pages WHERE {_IS_LISTED}
        ON CONFLICT (id) DO UPDATE SET change = iif(revision IS NULL, 'added', 'changed'),
            revision = excluded.revision, crawl = excluded.crawl, sent = 0
        WHERE revision IS NOT excluded.revision""",
        values,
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
