"""Reading the state. Whatever may return many rows streams them."""

import json
from collections.abc import Collection, Iterator
from typing import Any

from storage.database import Database
from storage.records import FAILED, LEVEL, LISTABLE, QUEUED, UNLISTED, Page, Url, pack_ids, unpack_ids

URL_COLUMNS = ", ".join(f"u.{name}" for name in Url._fields)
PAGE_COLUMNS = ", ".join(f"p.{name}" for name in Page._fields)

_BOTH = f"SELECT {URL_COLUMNS}, {PAGE_COLUMNS} FROM urls u LEFT JOIN pages p USING (id)"
_SPLIT = len(Url._fields)

# Pages whose facts count: visited since the last finished walk began, and not parked since.
_STANDS = "p.walk >= :live AND u.state IN ('queued', 'listable', 'unlisted', 'failed')"


def url_and_page(row: tuple[Any, ...]) -> tuple[Url, Page | None]:
    return Url._make(row[:_SPLIT]), Page._make(row[_SPLIT:]) if row[_SPLIT] else None


def url_by_id(db: Database, url_id: int) -> Url:
    return Url._make(db.execute(f"SELECT {URL_COLUMNS} FROM urls u WHERE id = ?", (url_id,)).fetchone())


def page_by_id(db: Database, url_id: int) -> Page | None:
    row = db.execute(f"SELECT {PAGE_COLUMNS} FROM pages p WHERE id = ?", (url_id,)).fetchone()
    return Page._make(row) if row else None


def by_path(db: Database, path: str) -> tuple[Url, Page | None] | None:
    row = db.execute(f"{_BOTH} WHERE u.path = ?", (path,)).fetchone()
    return url_and_page(row) if row else None


def id_of(db: Database, path: str) -> int | None:
    row = db.execute("SELECT id FROM urls WHERE path = ?", (path,)).fetchone()
    return row[0] if row else None


def in_path_order(db: Database) -> Iterator[tuple[Url, Page | None]]:
    return map(url_and_page, db.execute(f"{_BOTH} ORDER BY u.path"))


def count_states(db: Database, walk: int) -> dict[str, int]:
    """How many URLs of a walk are queued, and how many are in each visited state."""
    states = (QUEUED, LISTABLE, UNLISTED, FAILED)
    counts = ", ".join(f"count(*) FILTER (WHERE state = '{state}')" for state in states)
    return dict(zip(states, db.execute(f"SELECT {counts} FROM urls WHERE walk = ?", (walk,)).fetchone(), strict=True))


def count_failing(db: Database, live_walk: int) -> dict[str, int]:
    """Pages that stand as failed temporarily, by outcome or by the failure that their last good outcome covers."""
    rows = db.execute(
        """SELECT iif(failure IS NULL, outcome, substr(failure, 1, instr(failure, ':') - 1)), count(*)
        FROM pages WHERE failing_since IS NOT NULL AND walk >= ? GROUP BY 1""",
        (live_walk,),
    )
    return dict(rows)


def has_queue(db: Database, walk: int) -> bool:
    return bool(db.execute("SELECT 1 FROM urls WHERE state = 'queued' AND walk = ?", (walk,)).fetchone())


def last_id(db: Database) -> int:
    return int(db.execute("SELECT coalesce(max(id), 0) FROM urls").fetchone()[0])


def any_with_digest(db: Database, paths: Collection[str], digest: int, walk: int) -> bool:
    row = db.execute(
        """SELECT 1 FROM json_each(?) j CROSS JOIN urls u ON u.path = j.value CROSS JOIN pages p ON p.id = u.id
        WHERE p.digest = ? AND p.walk = ?""",
        (json.dumps(list(paths)), digest, walk),
    ).fetchone()
    return bool(row)


def outcomes(
    db: Database, live_walk: int, plain_walk: int | None, plain_lengths: tuple[int, int]
) -> Iterator[tuple[int, str, str, str | None, int | None, bool, int | None]]:
    """Id, path and state of each URL; then, if its page stands, outcome, status, noindex and target (0: elsewhere).

    Most rows need no second look, and are left out: those listable in `plain_walk` that are no index file and have a
    path of `plain_lengths`.
    """
    return db.execute(
        f"""SELECT u.id, u.path, iif(u.walk < :live, 'unlinked', u.state), p.outcome, p.status, p.noindex IS NOT NULL,
            iif(p.elsewhere IS NULL, p.target, 0)
        FROM urls u LEFT JOIN pages p ON p.id = u.id AND {_STANDS}
        WHERE NOT (u.state = 'listable' AND u.walk IS :plain AND length(u.path) BETWEEN :least AND :most
            AND NOT instr(u.path, '/index.'))""",
        {"live": live_walk, "plain": plain_walk, "least": plain_lengths[0], "most": plain_lengths[1]},
    )


def unused_ids(db: Database) -> Iterator[range]:
    """The gaps that forgotten URLs leave, and 0."""
    yield range(db.execute("SELECT coalesce(min(id), 1) FROM urls").fetchone()[0])
    if db.execute("SELECT count(*) FROM urls").fetchone()[0] != last_id(db):
        rows = db.execute(
            """SELECT id + 1, (SELECT min(id) FROM urls WHERE id > u.id) FROM urls u
            WHERE id + 1 NOT IN (SELECT id FROM urls)"""
        )
        yield from (range(start, end) for start, end in rows if end)


def nearest_first(db: Database) -> Iterator[int]:
    return (url_id for (url_id,) in db.execute("SELECT id FROM urls ORDER BY distance, id"))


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
    found = [f"instr(links, x'{pack_ids([target]).hex()}')" for target in targets]
    rows = db.execute(
        f"SELECT id, iif({' % 4 = 1 OR '.join(found)} % 4 = 1, NULL, links) FROM pages WHERE {' OR '.join(found)}"
    )
    return (url_id for url_id, links in rows if links is None or not targets.isdisjoint(unpack_ids(links)))


def alternates_of(db: Database, url_id: int) -> str | None:
    row = db.execute("SELECT alternates FROM pages WHERE id = ?", (url_id,)).fetchone()
    return row[0] if row else None


def sitemap_rows(db: Database) -> Iterator[tuple[int, str, str | None, str | None, bytes | None]]:
    """Id, path, lastmod, alternates and images of every visited URL, in URL order."""
    return db.execute(
        "SELECT id, u.path, p.lastmod, p.alternates, p.images FROM urls u CROSS JOIN pages p USING (id) ORDER BY u.path"
    )


def trapped(db: Database, live_walk: int) -> Iterator[tuple[str, str]]:
    """The state and path of each URL that is parked as a trap."""
    return db.execute("SELECT state, path FROM urls WHERE state LIKE 'trap:%' AND walk >= ?", (live_walk,))


def seeds(db: Database) -> Iterator[int]:
    return (url_id for (url_id,) in db.execute("SELECT id FROM seeds"))


def same_content(db: Database) -> Iterator[list[int]]:
    """The ids of pages that share their main content's text, largest group first."""
    rows = db.execute(
        """SELECT json_group_array(id) FROM pages WHERE outcome = 'page' AND fingerprint != 0
        GROUP BY fingerprint HAVING count(*) > 1 ORDER BY count(*) DESC"""
    )
    return (json.loads(ids) for (ids,) in rows)


def url_if_known(db: Database, url_id: int) -> Url | None:
    """For a parent, which may have been forgotten before its child."""
    row = db.execute(f"SELECT {URL_COLUMNS} FROM urls u WHERE id = ?", (url_id,)).fetchone()
    return Url._make(row) if row else None


def declared_canonicals(db: Database) -> Iterator[tuple[int, int | None, str | None]]:
    return db.execute(
        "SELECT id, target, bad_canonical FROM pages WHERE outcome != 'redirect' AND (target OR bad_canonical NOT NULL)"
    )


def declared_alternates(db: Database) -> Iterator[tuple[int, str]]:
    return db.execute("SELECT id, alternates FROM pages WHERE alternates NOT NULL")


def timings(db: Database) -> Iterator[tuple[int, str, int | None, int]]:
    """Id, path, depth and response time of every visited URL."""
    return db.execute(f"SELECT id, u.path, u.distance / {LEVEL}, p.millis FROM urls u JOIN pages p USING (id)")
