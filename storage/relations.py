"""How pages relate to each other: by their links, and by having the same content."""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from storage.database import Database
from storage.packing import alternate_ids, pack_ids, unpack_ids
from storage.queries import IS_CURRENT
from storage.records import Blocks, Target
from storage.rows import blocks_from


class WaysOn(NamedTuple):
    """Where a crawl goes from one page."""

    id: int
    target: int | None  # of its redirect or canonical
    links: tuple[int, ...]  # with its alternates


def ways_on(db: Database, ids: Sequence[int], last_finished_walk: int) -> Iterator[WaysOn]:
    """Of the pages among `ids` that have a current answer."""
    rows = db.execute(
        f"""SELECT p.id, p.target, p.links, p.alternates
        FROM json_each(:ids) j CROSS JOIN pages p ON p.id = j.value CROSS JOIN urls u ON u.id = p.id
        WHERE {IS_CURRENT}""",
        {"ids": json.dumps(list(ids)), "since": last_finished_walk},
    )
    for url_id, target, links, alternates in rows:
        yield WaysOn(url_id, target, unpack_ids(links) + tuple(alternate_ids(alternates)))


def all_links(db: Database, is_wanted: bytearray | None = None) -> Iterator[tuple[int, tuple[int, ...]]]:
    """Each page's id with its links. `is_wanted` picks pages by id."""
    for url_id, links in db.execute("SELECT id, links FROM pages"):
        if is_wanted is None or is_wanted[url_id]:
            yield url_id, unpack_ids(links)


def links_of(db: Database, url_id: int) -> tuple[int, ...]:
    row = db.execute("SELECT links FROM pages WHERE id = ?", (url_id,)).fetchone()
    return unpack_ids(row[0]) if row else ()


def linking_to(db: Database, targets: set[int]) -> Iterator[int]:
    """The pages that link to any of `targets`."""
    # For a few ids, a byte search spares most of the unpacking. It can also match across two ids.
    searches = [f"instr(links, x'{pack_ids([target]).hex()}')" for target in targets] if len(targets) <= 4 else ["1"]
    rows = db.execute(f"SELECT id, links FROM pages WHERE {' OR '.join(searches)}")
    return (url_id for url_id, links in rows if not targets.isdisjoint(unpack_ids(links)))


def links_since(db: Database, walk: int) -> Iterator[tuple[str, tuple[int, ...]]]:
    """The path and links of each page of this walk or a later one."""
    rows = db.execute("SELECT u.path, p.links FROM pages p CROSS JOIN urls u USING (id) WHERE p.walk >= ?", (walk,))
    return ((path, unpack_ids(links)) for path, links in rows)


class Comparable(NamedTuple):
    id: int
    path: str
    has_noindex: bool
    target: Target | None  # its canonical
    is_comparable: bool  # it is no document, and its blocks are those of the present parser
    is_linked: bool
    may_be_a_shell: bool
    run: int


def comparable_pages(db: Database, walk: int, parser_version: int) -> Iterator[Comparable]:
    """The pages and documents of this walk or a later one, and the copies that earlier walks found."""
    rows = db.execute(
        """SELECT id, u.path, json_type(p.facts, '$.noindex') NOT NULL, coalesce(p.target, p.target_elsewhere),
            p.outcome = 'page' AND p.parser_version = :version, u.walk >= :walk, p.likeness IS NULL, p.run
        FROM pages p CROSS JOIN urls u USING (id) WHERE p.outcome IN ('page', 'document')
            AND (p.walk >= :walk OR id IN (SELECT id FROM marks WHERE mark = 'copy'))""",
        {"version": parser_version, "walk": walk},
    )
    return map(Comparable._make, rows)


def blocks_of(db: Database, url_id: int) -> Blocks:
    return blocks_from(*db.execute("SELECT blocks FROM pages WHERE id = ?", (url_id,)).fetchone())


def any_with_digest(db: Database, paths: Collection[str], digest: int, since_walk: int) -> bool:
    row = db.execute(
        """SELECT 1 FROM json_each(?) j CROSS JOIN urls u ON u.path = j.value CROSS JOIN pages p ON p.id = u.id
        WHERE p.digest = ? AND p.walk >= ?""",
        (json.dumps(list(paths)), digest, since_walk),
    ).fetchone()
    return bool(row)


def same_content(db: Database) -> Iterator[list[int]]:
    """The ids of pages that share their main text."""
    return _groups(db, "fingerprint", "fingerprint != 0")


def by_likeness(db: Database) -> Iterator[list[int]]:
    """The ids of pages that share their likeness."""
    return _groups(db, "likeness", "likeness NOT NULL")


def listable_alike_or_not_found(db: Database, walk: int) -> Iterator[list[int]]:
    """The ids of listable pages by likeness, if several share it or they say that they are not found."""
    is_listable = f"(SELECT walk = {walk} AND state IN ('listable', 'failed', 'held') FROM urls WHERE id = pages.id)"
    says_not_found = """max(instr(facts, '"says_not_found":true'))"""
    return _groups(db, "likeness", f"likeness NOT NULL AND {is_listable}", or_if=says_not_found)


def _groups(db: Database, column: str, condition: str, or_if: str = "false") -> Iterator[list[int]]:
    """The groups of several pages with one value in the column, largest first."""
    rows = db.execute(
        f"""SELECT json_group_array(id) FROM pages WHERE outcome = 'page' AND {condition}
        GROUP BY {column} HAVING count(*) > 1 OR {or_if} ORDER BY count(*) DESC"""
    )
    return (json.loads(ids) for (ids,) in rows)


def held_like_lost_pages(db: Database, walk: int) -> Iterator[int]:
    """The held URLs that look just like a published page which this walk has not met, or has found to be no page."""
    rows = db.execute(
        """SELECT id FROM held CROSS JOIN pages USING (id) WHERE turn NOT NULL AND likeness IN (
            SELECT p.likeness FROM listings l CROSS JOIN urls u USING (id) CROSS JOIN pages p USING (id)
            WHERE l.revision NOT NULL AND (u.walk < ? OR u.state IN ('unlisted', 'failed')))""",
        (walk,),
    )
    return (url_id for (url_id,) in rows)


def has_other_content(db: Database, path_start: str, than_id: int) -> bool:
    """Whether any page whose path starts so looks different."""
    row = db.execute(
        """SELECT 1 FROM urls u CROSS JOIN pages p USING (id)
        WHERE u.path BETWEEN :start AND :start || char(127) AND p.outcome = 'page'
            AND p.likeness != (SELECT likeness FROM pages WHERE id = :id)""",
        {"start": path_start, "id": than_id},
    ).fetchone()
    return bool(row)
