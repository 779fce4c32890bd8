"""Families of URLs, the URLs that each holds back, and what was made of the pages that were fetched."""

import json
from collections.abc import Collection, Iterable, Iterator
from enum import IntEnum
from typing import Any, NamedTuple

from storage.database import Database
from storage.records import Url, UrlState
from storage.rows import URL_COLUMNS, url_from

FIRST_TURN = -1  # of a held URL that is to be fetched whatever its family's samples show

_ASSESSMENT = "a.novelty, a.is_listable, a.is_wide, a.was_sample"


class FamilyRow(NamedTuple):
    id: int
    waiting: int
    verdict: UrlState | None
    record: str  # all of it, as JSON


class Held(NamedTuple):
    id: int
    family: int
    turn: int  # its place in the order of sampling; NULL once it has been released as a sample


class Novelty(IntEnum):
    """What a page brought, from least to most."""

    REPEAT = 0  # another page of its series had just the same
    NOTHING = 1
    NEW_TO_SERIES = 2
    NEW_TO_POOL = 3


class Assessment(NamedTuple):
    """Of a page in this walk. A listable page without a query or a date needs none."""

    novelty: Novelty
    is_listable: bool
    is_wide: bool  # it belongs to its widest form
    was_sample: bool

    @property
    def brought_something(self) -> bool:
        """Filters have so many series that to be new to one means nothing."""
        return self.novelty >= (Novelty.NEW_TO_POOL if self.is_wide else Novelty.NEW_TO_SERIES)

    @property
    def is_unproven(self) -> bool:
        return not self.is_listable or self.novelty < Novelty.NEW_TO_POOL


class Clues(NamedTuple):
    """What is known of a URL before it is fetched."""

    link_text: int | None
    sample_of: int | None  # a family's id
    was_published: bool
    was_fruit: bool  # lately it brought something new, or led to a page that did
    referrer: str | None
    referrer_assessment: Assessment | None


def begin_walk(db: Database) -> None:
    for table in ("families", "held", "assessments"):
        db.execute(f"DELETE FROM {table}")


def family_records(db: Database) -> Iterator[str]:
    return (record for (record,) in db.execute("SELECT record FROM families"))


def save_families(db: Database, rows: Iterable[FamilyRow]) -> None:
    _insert_at_once(db, "families", FamilyRow._fields, rows)


def hold(db: Database, rows: Iterable[Held]) -> None:
    _insert_at_once(db, "held", Held._fields, rows)


def _insert_at_once(db: Database, table: str, columns: Collection[str], rows: Iterable[tuple[Any, ...]]) -> None:
    """In one statement, since each one hands the interpreter to the worker threads."""
    values = ", ".join(f"json_extract(value, '$[{place}]')" for place in range(len(columns)))
    db.execute(f"REPLACE INTO {table} SELECT {values} FROM json_each(?)", (json.dumps(list(rows)),))


def next_held(db: Database, family: int, limit: int, last_turn: float = float("inf")) -> list[int]:
    query = "SELECT id FROM held WHERE family = ? AND turn <= ? ORDER BY turn LIMIT ?"
    return [url_id for (url_id,) in db.execute(query, (family, last_turn, limit))]


def held_ids(db: Database, family: int) -> Iterator[int]:
    return (url_id for (url_id,) in db.execute("SELECT id FROM held WHERE family = ? AND turn NOT NULL", (family,)))


def release(db: Database, ids: Collection[int], *, as_samples: bool) -> None:
    statement = "UPDATE held SET turn = NULL" if as_samples else "DELETE FROM held"
    db.execute(f"{statement} WHERE id IN (SELECT value FROM json_each(?))", (json.dumps(list(ids)),))


def family_holding(db: Database, url_id: int) -> int | None:
    row = db.execute("SELECT family FROM held WHERE id = ? AND turn NOT NULL", (url_id,)).fetchone()
    return row[0] if row else None


def clues_about(db: Database, ids: Collection[int]) -> dict[int, Clues]:
    (found,) = db.execute(
        f"""SELECT json_group_array(json_array(u.id, u.link_text, (SELECT family FROM held WHERE id = u.id),
            u.id IN (SELECT id FROM listings), u.id IN (SELECT id FROM fruit),
            referrer.path, {_ASSESSMENT}))
        FROM json_each(?) j JOIN urls u ON u.id = j.value
        LEFT JOIN urls referrer ON referrer.id = u.parent LEFT JOIN assessments a ON a.id = u.parent""",
        (json.dumps(list(ids)),),
    ).fetchone()
    clues = {}
    for url_id, link_text, sample_of, was_published, was_fruit, referrer, *assessment in json.loads(found):
        of_referrer = None if assessment[0] is None else _assessment_from(assessment)
        clues[url_id] = Clues(link_text, sample_of, was_published, was_fruit, referrer, of_referrer)
    return clues


def save_assessment(db: Database, url_id: int, assessment: Assessment) -> None:
    db.execute("REPLACE INTO assessments VALUES (?, ?, ?, ?, ?)", (url_id, *assessment))


def assessment_of(db: Database, url_id: int | None) -> tuple[Url, Assessment] | None:
    return next(_assessed(db, "WHERE id = ?", url_id), None)


def assessed_nearest_first(db: Database) -> Iterator[tuple[Url, Assessment]]:
    return _assessed(db, "ORDER BY u.distance, length(u.path), u.path")


def unproven_ids(db: Database) -> Iterator[int]:
    rows = db.execute("SELECT id FROM assessments WHERE NOT is_listable OR novelty < ?", (Novelty.NEW_TO_POOL,))
    return (url_id for (url_id,) in rows)


def latest_with_novelty(db: Database, limit: int) -> list[Url]:
    return [url for url, _ in _assessed(db, "WHERE a.novelty > ? ORDER BY a.id DESC LIMIT ?", Novelty.REPEAT, limit)]


def _assessed(db: Database, clause: str, *values: object) -> Iterator[tuple[Url, Assessment]]:
    query = f"SELECT {URL_COLUMNS}, {_ASSESSMENT} FROM assessments a CROSS JOIN urls u USING (id) {clause}"
    for row in db.execute(query, values):
        yield url_from(row[: len(Url._fields)]), _assessment_from(row[len(Url._fields) :])


def _assessment_from(row: Iterable[int]) -> Assessment:
    novelty, is_listable, is_wide, was_sample = row
    return Assessment(Novelty(novelty), bool(is_listable), bool(is_wide), bool(was_sample))


def note_fruit(db: Database, url_id: int, walk: int) -> bool:
    """Returns False if this walk has noted it already."""
    query = "INSERT INTO fruit VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET walk = ? WHERE walk != excluded.walk"
    return bool(db.execute(query, (url_id, walk, walk)).rowcount)
