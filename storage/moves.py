"""The old URLs of a move, each with its verdict once it has one."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from storage.database import Database

_BATCH = 1000


class MoveRow(NamedTuple):
    """Scripts read these by name and by place, so a new one goes last."""

    url: str
    final_url: str
    final_status: int | None
    hops: int
    verdict: str
    detail: str


def replace_old_urls(db: Database, urls: Iterable[str]) -> None:
    """One that is there already keeps its verdict, unless that is for lack of an answer."""
    db.execute("UPDATE old_urls SET is_stale = 1")
    db.executemany("INSERT INTO old_urls (url) VALUES (?) ON CONFLICT (url) DO UPDATE SET is_stale = 0", zip(urls))
    db.execute("DELETE FROM old_urls WHERE is_stale")
    db.execute("UPDATE old_urls SET verdict = NULL WHERE final_status IS NULL")


def unchecked(db: Database) -> Iterator[str]:
    """It holds no cursor, so verdicts can be committed meanwhile."""
    query = "SELECT number, url FROM old_urls WHERE number > ? AND verdict IS NULL ORDER BY number LIMIT ?"
    last = 0
    while batch := db.execute(query, (last, _BATCH)).fetchall():
        last = batch[-1][0]
        yield from (url for _, url in batch)


def count_verdicts(db: Database) -> Counter[str | None]:
    """None counts the URLs that have no verdict yet."""
    return Counter(dict(db.execute("SELECT verdict, count(*) FROM old_urls GROUP BY verdict")))


def save(db: Database, row: MoveRow) -> None:
    columns = ", ".join(f"{name} = :{name}" for name in MoveRow._fields[1:])
    db.execute(f"UPDATE old_urls SET {columns} WHERE url = :url", row._asdict())


def rows(db: Database, verdict: str | None = None) -> Iterator[MoveRow]:
    """The URLs with this verdict, or with any, in the order of the list."""
    query = f"SELECT {', '.join(MoveRow._fields)} FROM old_urls WHERE verdict = coalesce(?, verdict) ORDER BY number"
    return map(MoveRow._make, db.execute(query, (verdict,)))
