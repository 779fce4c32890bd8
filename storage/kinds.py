"""Kinds of step, the URLs that each holds back, and the fetched pages that had nothing of their own."""

import json
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from storage.database import Database
from storage.packing import unpack_ids
from storage.records import Url, UrlState
from storage.rows import URL_COLUMNS, url_from

_IDS = "SELECT value FROM json_each(?)"


class KindRow(NamedTuple):
    id: int
    waiting: int
    verdict: UrlState | None
    record: str  # all of it, as JSON


class Held(NamedTuple):
    """A URL that this walk has held back."""

    id: int
    kind: int
    turn: int | None  # its place in the order of sampling; None once it has been released
    is_sample: bool = False  # and so is fetched whatever its kind has come to


class Unproven(NamedTuple):
    """A URL whose answer was no page with something of its own. The row outlasts the walk."""

    id: int
    kind: int | None
    is_barren: bool  # it is not listed, and not the way to a listed page


class Clues(NamedTuple):
    """What is known of a URL before it is fetched."""

    label: int | None  # a checksum of its link's text
    source: str | None  # the path of the page that has the link
    held_by: int | None
    is_sample: bool
    is_published: bool
    was_published: bool


def records(db: Database) -> Iterator[str]:
    return (record for (record,) in db.execute("SELECT record FROM kinds"))


def save(db: Database, rows: Iterable[KindRow]) -> None:
    db.executemany("REPLACE INTO kinds VALUES (?, ?, ?, ?)", rows)


def begin_walk(db: Database, kinds: Iterable[KindRow]) -> None:
    db.execute("DELETE FROM held")
    db.execute("DELETE FROM kinds")
    save(db, kinds)


def clues_about(db: Database, ids: Collection[int]) -> dict[int, Clues]:
    """The query returns one row for all URLs, as every row hands the interpreter to the worker threads."""
    (found,) = db.execute(
        """SELECT json_group_array(json_array(
            u.id, u.link_text, source.path, h.kind, h.is_sample, l.revision NOT NULL, l.id NOT NULL))
        FROM json_each(?) j JOIN urls u ON u.id = j.value LEFT JOIN urls source ON source.id = u.parent
        LEFT JOIN held h ON h.id = u.id LEFT JOIN listings l ON l.id = u.id""",
        (json.dumps(list(ids)),),
    ).fetchone()
    return {url_id: Clues(*clues) for url_id, *clues in json.loads(found)}


def labels_seen(db: Database, walk: int) -> Iterator[int]:
    """The checksums of the texts of the links to the URLs that the walk has visited or held."""
    query = """SELECT link_text FROM urls
        WHERE walk = ? AND link_text NOT NULL AND state IN ('listable', 'unlisted', 'failed', 'held')"""
    return (label for (label,) in db.execute(query, (walk,)))


def save_held(db: Database, rows: Iterable[Held]) -> None:
    db.executemany("REPLACE INTO held VALUES (?, ?, ?, ?)", rows)


def next_held(db: Database, kind: int, limit: int, before_turn: float = float("inf")) -> list[int]:
    query = "SELECT id FROM held WHERE kind = ? AND turn < ? ORDER BY turn LIMIT ?"
    return [url_id for (url_id,) in db.execute(query, (kind, before_turn, limit))]


def held_ids(db: Database) -> Iterator[int]:
    return (url_id for (url_id,) in db.execute("SELECT id FROM held WHERE turn NOT NULL"))


def held_in_place_of_pages(db: Database, walk: int) -> Iterator[int]:
    """The held targets of this walk's redirects and canonicals, and the held copies whose original is no page now."""
    rows = db.execute(
        """SELECT target FROM pages WHERE walk = :walk AND target IN (SELECT id FROM held WHERE turn NOT NULL)
        UNION SELECT m.id FROM marks m CROSS JOIN held h ON h.id = m.id CROSS JOIN urls u ON u.id = m.evidence
        WHERE m.mark = 'copy' AND h.turn NOT NULL AND (u.walk < :walk OR u.state != 'listable')""",
        {"walk": walk},
    )
    return (url_id for (url_id,) in rows)


def held_among(db: Database, ids: Collection[int]) -> list[tuple[Held, Url]]:
    rows = db.execute(
        f"""SELECT h.*, {URL_COLUMNS} FROM held h CROSS JOIN urls u USING (id)
        WHERE h.id IN ({_IDS}) AND h.turn NOT NULL""",
        (json.dumps(list(ids)),),
    )
    return [(Held(*row[: len(Held._fields)]), url_from(row[len(Held._fields) :])) for row in rows]


def unproven(db: Database) -> Iterator[tuple[Unproven, Url]]:
    """The URLs that are nearest to a start page come first."""
    rows = db.execute(f"SELECT n.*, {URL_COLUMNS} FROM unproven n CROSS JOIN urls u USING (id) ORDER BY u.distance")
    return ((Unproven(*row[: len(Unproven._fields)]), url_from(row[len(Unproven._fields) :])) for row in rows)


def unproven_ids(db: Database, *, only_barren: bool = False) -> Iterator[int]:
    return (url_id for (url_id,) in db.execute("SELECT id FROM unproven WHERE is_barren >= ?", (only_barren,)))


def unpublished_of(db: Database, kinds: Collection[int]) -> Iterator[int]:
    """The unproven URLs of these kinds that the sitemap does not have."""
    query = f"SELECT id FROM unproven LEFT JOIN listings USING (id) WHERE kind IN ({_IDS}) AND revision IS NULL"
    return (url_id for (url_id,) in db.execute(query, (json.dumps(list(kinds)),)))


def links_of_fruitful_pages(db: Database, walk: int) -> Iterator[tuple[int, str, tuple[int, ...]]]:
    """The id, path and links of each page of this walk that is not barren."""
    rows = db.execute(
        """SELECT id, u.path, p.links FROM pages p CROSS JOIN urls u USING (id)
        WHERE p.walk = ? AND id NOT IN (SELECT id FROM unproven WHERE is_barren)""",
        (walk,),
    )
    return ((url_id, path, unpack_ids(links)) for url_id, path, links in rows)


def save_unproven(db: Database, row: Unproven) -> None:
    db.execute("REPLACE INTO unproven VALUES (?, ?, ?)", row)


def forget_unproven(db: Database, url_id: int) -> None:
    db.execute("DELETE FROM unproven WHERE id = ?", (url_id,))


def kind_of(db: Database, url_id: int) -> int | None:
    row = db.execute("SELECT kind FROM unproven WHERE id = ?", (url_id,)).fetchone()
    return row[0] if row else None


def set_barren(db: Database, ids: Iterable[int], *, is_barren: bool) -> None:
    statement = "INSERT INTO unproven VALUES (?, NULL, ?) ON CONFLICT (id) DO UPDATE SET is_barren = excluded.is_barren"
    db.executemany(statement, ((url_id, is_barren) for url_id in ids))


def set_barren_but_for(db: Database, kinds: Collection[int]) -> None:
    statement = f"UPDATE unproven SET is_barren = 1 WHERE NOT is_barren AND coalesce(kind, 0) NOT IN ({_IDS})"
    db.execute(statement, (json.dumps(list(kinds)),))
