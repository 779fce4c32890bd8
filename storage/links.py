"""Reading the links between pages."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from storage.database import Database
from storage.packing import ID_BYTES, alternate_ids, pack_ids, unpack_ids
from storage.queries import IS_CURRENT


class WaysOn(NamedTuple):
    """Where a crawl goes from one page."""

    id: int
    target: int | None  # of its redirect or canonical
    links: tuple[int, ...]  # with its alternates


def ways_on(db: Database, ids: Sequence[int], last_finished_walk: int) -> Iterator[WaysOn]:
    """Of those that have a current answer."""
    rows = db.execute(
        f"""SELECT p.id, p.target, p.links, p.alternates
        FROM json_each(:ids) j CROSS JOIN pages p ON p.id = j.value CROSS JOIN urls u ON u.id = p.id
        WHERE {IS_CURRENT}""",
        {"ids": json.dumps(list(ids)), "since": last_finished_walk},
    )
    for url_id, target, links, alternates in rows:
        yield WaysOn(url_id, target, unpack_ids(links) + tuple(alternate_ids(alternates)))


def all_links(db: Database) -> Iterator[tuple[int, tuple[int, ...]]]:
    return ((url_id, unpack_ids(links)) for url_id, links in db.execute("SELECT id, links FROM pages"))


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


def links_in_walk(db: Database, walk: int) -> Iterator[tuple[str, tuple[int, ...]]]:
    """The path and links of each page."""
    rows = db.execute("SELECT u.path, p.links FROM pages p CROSS JOIN urls u USING (id) WHERE p.walk = ?", (walk,))
    return ((path, unpack_ids(links)) for path, links in rows)
