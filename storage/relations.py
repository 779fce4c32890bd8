"""How pages relate to each other: by their links, and by having the same content."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from storage.database import Database
from storage.packing import ID_BYTES, alternate_ids, pack_ids, unpack_ids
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
    if len(targets) > 4:
        return (url_id for url_id, links in all_links(db) if not targets.isdisjoint(links))
    # A byte search is much quicker than unpacking, but it can also match across two ids. Those get a second look.
    positions = [f"instr(links, x'{pack_ids([target]).hex()}')" for target in targets]
    is_found = " OR ".join(positions)
    is_certain = " OR ".join(f"{position} % {ID_BYTES} = 1" for position in positions)
    rows = db.execute(f"SELECT id, iif({is_certain}, NULL, links) FROM pages WHERE {is_found}")
    return (url_id for url_id, doubtful in rows if doubtful is None or not targets.isdisjoint(unpack_ids(doubtful)))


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


def blocks_of(db: Database, ids: Iterable[int]) -> Iterator[Blocks]:
    for url_id in ids:
        yield blocks_from(*db.execute("SELECT blocks FROM pages WHERE id = ?", (url_id,)).fetchone())


def any_with_digest(db: Database, paths: Collection[str], digest: int, since_walk: int) -> bool:
    row = db.execute(
        """SELECT 1 FROM json_each(?) j CROSS JOIN urls u ON u.path = j.value CROSS JOIN pages p ON p.id = u.id
        WHERE p.digest = ? AND p.walk >= ?""",
        (json.dumps(list(paths)), digest, since_walk),
    ).fetchone()
    return bool(row)


def same_content(db: Database) -> Iterator[list[int]]:
    """The ids of pages that share their main text, largest group first."""
    rows = db.execute(
        """SELECT json_group_array(id) FROM pages WHERE outcome = 'page' AND fingerprint != 0
        GROUP BY fingerprint HAVING count(*) > 1 ORDER BY count(*) DESC"""
    )
    return (json.loads(ids) for (ids,) in rows)


def by_likeness(db: Database) -> Iterator[list[int]]:
    """The ids of pages that share their likeness."""
    rows = db.execute(
        """SELECT json_group_array(id) FROM pages WHERE outcome = 'page' AND likeness NOT NULL
        GROUP BY likeness HAVING count(*) > 1"""
    )
    return (json.loads(ids) for (ids,) in rows)


def listable_alike_or_not_found(db: Database, walk: int) -> Iterator[list[int]]:
    """The ids of listable pages by likeness, if several share it or they say that they are not found. Largest first."""
    rows = db.execute(
        """SELECT json_group_array(id) FROM pages p CROSS JOIN urls u USING (id)
        WHERE u.walk = ? AND u.state IN ('listable', 'failed', 'held') AND p.outcome = 'page' AND p.likeness NOT NULL
        GROUP BY p.likeness HAVING count(*) > 1 OR max(instr(p.facts, '"says_not_found":true'))
        ORDER BY count(*) DESC""",
        (walk,),
    )
    return (json.loads(ids) for (ids,) in rows)


def has_other_content(db: Database, path_start: str, than_id: int) -> bool:
    """Whether any page whose path starts so looks different."""
    row = db.execute(
        """SELECT 1 FROM urls u CROSS JOIN pages p USING (id)
        WHERE u.path BETWEEN :start AND :start || char(127) AND p.outcome = 'page'
            AND p.likeness != (SELECT likeness FROM pages WHERE id = :id)""",
        {"start": path_start, "id": than_id},
    ).fetchone()
    return bool(row)
