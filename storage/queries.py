"""Reading the state. Whatever may return many rows streams them."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from storage.database import Database
from storage.packing import pack_ids
from storage.records import VISITED, Answer, Crawl, Facts, Page, Url, UrlState
from storage.rows import OUTCOMES, PAGE_COLUMNS, URL_COLUMNS, facts_from, page_from, url_and_page_from, url_from

_BATCH = 200
_URLS_AND_PAGES = f"SELECT {URL_COLUMNS}, {PAGE_COLUMNS} FROM urls u LEFT JOIN pages p USING (id)"

# An answer is current if it was visited since the last finished walk began, and its URL may still be fetched.
IS_CURRENT = "p.walk >= :since AND u.state IN ('queued', 'listable', 'unlisted', 'failed')"


# Those of --from-sitemap serve a page that states none.
ALTERNATES = """coalesce(p.alternates, (SELECT alternates FROM seeds s WHERE s.id = p.id),
    (SELECT alternates FROM entries e WHERE e.id = p.id AND alternates NOT NULL))"""

_SEEDS = "SELECT id FROM seeds UNION ALL SELECT id FROM entries WHERE id NOT NULL"


class Overview(NamedTuple):
    id: int
    path: str
    language: str | None


def url_by_id(db: Database, url_id: int) -> Url:
    return url_from(db.execute(f"SELECT {URL_COLUMNS} FROM urls u WHERE id = ?", (url_id,)).fetchone())


def url_if_known(db: Database, url_id: int | None) -> Url | None:
    """For a parent, which may have been forgotten before its child."""
    row = db.execute(f"SELECT {URL_COLUMNS} FROM urls u WHERE id = ?", (url_id,)).fetchone()
    return url_from(row) if row else None


def page_by_id(db: Database, url_id: int) -> Page | None:
    row = db.execute(f"SELECT {PAGE_COLUMNS} FROM pages p WHERE id = ?", (url_id,)).fetchone()
    return page_from(row) if row else None


def with_pages(db: Database, ids: Iterable[int]) -> Iterator[tuple[Url, Page]]:
    """Those of the URLs that have an answer, in the order given."""
    query = f"""SELECT {URL_COLUMNS}, {PAGE_COLUMNS}
        FROM json_each(?) j CROSS JOIN urls u ON u.id = j.value CROSS JOIN pages p ON p.id = u.id"""
    waiting = iter(ids)
    while batch := list(islice(waiting, _BATCH)):
        for url, page in map(url_and_page_from, db.execute(query, (json.dumps(batch),)).fetchall()):
            assert page
            yield url, page


def by_path(db: Database, path: str) -> tuple[Url, Page | None] | None:
    row = db.execute(f"{_URLS_AND_PAGES} WHERE u.path = ?", (path,)).fetchone()
    return url_and_page_from(row) if row else None


def page_by_path(db: Database, path: str) -> Page | None:
    found = by_path(db, path)
    return found[1] if found else None


def id_of(db: Database, path: str) -> int | None:
    row = db.execute("SELECT id FROM urls WHERE path = ?", (path,)).fetchone()
    return row[0] if row else None


def ids_of(db: Database, paths: Sequence[str]) -> list[int | None]:
    """One row back, not one a path: every row hands the interpreter to the worker threads."""
    query = "SELECT json_group_array((SELECT id FROM urls WHERE path = value)) FROM json_each(?)"
    ids: list[int | None] = json.loads(db.execute(query, (json.dumps(paths),)).fetchone()[0])
    return ids


def last_id(db: Database) -> int:
    return int(db.execute("SELECT coalesce(max(id), 0) FROM urls").fetchone()[0])


def with_paths(db: Database, ids: Iterable[int]) -> Iterator[tuple[int, str]]:
    waiting = iter(ids)
    while batch := list(islice(waiting, _BATCH)):
        yield from zip(batch, paths_by_id(db, batch), strict=True)


def parents_of_pages(db: Database, walk: int) -> Iterator[tuple[int, int | None]]:
    """Of the pages and documents of this walk."""
    query = """SELECT id, u.parent FROM pages p CROSS JOIN urls u USING (id)
        WHERE p.walk = ? AND p.outcome IN ('page', 'document') AND u.parent NOT NULL"""
    return db.execute(query, (walk,))


def paths_after(db: Database, url_id: int) -> Iterator[tuple[int, str]]:
    return db.execute("SELECT id, path FROM urls WHERE id > ? ORDER BY id", (url_id,))


def in_path_order(db: Database) -> Iterator[tuple[Url, Page | None]]:
    return map(url_and_page_from, db.execute(f"{_URLS_AND_PAGES} ORDER BY u.path"))


def some_working_pages(db: Database, first_run: int, start_paths: Sequence[str]) -> Iterator[tuple[Url, Page | None]]:
    """Those that this crawl has checked come first, and start pages, which are often cached or public, last of them.

    They are picked at random, so that one page which has really changed cannot mislead every run.
    """
    rows = db.execute(
        f"""{_URLS_AND_PAGES} WHERE p.outcome = 'page' AND p.failing_since IS NULL
        ORDER BY p.run < ?, u.path IN (SELECT value FROM json_each(?)), random() LIMIT 20""",
        (first_run, json.dumps(start_paths)),
    )
    return map(url_and_page_from, rows.fetchall())


def count_states(db: Database, walk: int) -> dict[UrlState, int]:
    """How many URLs of a walk are queued, and how many are in each visited state."""
    states = (UrlState.QUEUED, *VISITED)
    columns = ", ".join(f"count(*) FILTER (WHERE state = '{state}')" for state in states)
    counts = db.execute(f"SELECT {columns} FROM urls WHERE walk = ?", (walk,)).fetchone()
    return dict(zip(states, counts, strict=True))


def count_failing(db: Database, walk: int) -> dict[str, int]:
    """The pages that failed temporarily, by the outcome of their last try."""
    rows = db.execute(
        """SELECT failure_outcome, count(*) FROM pages
        WHERE failing_since IS NOT NULL AND walk >= ? AND NOT broken_link GROUP BY 1""",
        (walk,),
    )
    return dict(rows)


def failing_ids(db: Database) -> Iterator[int]:
    """Of the pages whose last try failed temporarily, whatever they answered before."""
    return (url_id for (url_id,) in db.execute("SELECT id FROM pages WHERE failing_since IS NOT NULL ORDER BY id"))


def count_always_failing(db: Database, walk: int) -> int:
    """The URLs that fail as if temporarily, but count as broken links."""
    query = "SELECT count(*) FROM pages WHERE failing_since IS NOT NULL AND walk >= ? AND broken_link"
    return int(db.execute(query, (walk,)).fetchone()[0])


def count_held(db: Database) -> int:
    """The URLs that wait for a verdict on their kind of step."""
    return int(db.execute("SELECT total(waiting) FROM kinds WHERE verdict IS NULL").fetchone()[0])


def has_queue(db: Database, walk: int) -> bool:
    queued = db.execute("SELECT 1 FROM urls WHERE state = 'queued' AND walk = ?", (walk,)).fetchone()
    return bool(queued or count_held(db))


def count_unchecked(db: Database, walk: int) -> int:
    """The URLs that wait for their first request."""
    query = "SELECT count(*) FROM urls WHERE state = 'queued' AND walk = ? AND id NOT IN (SELECT id FROM pages)"
    return int(db.execute(query, (walk,)).fetchone()[0])


def without_a_page(db: Database, ids: Collection[int]) -> list[int]:
    """Those of the URLs whose last answer was no page that could be listed."""
    query = """SELECT id FROM urls WHERE id IN (SELECT value FROM json_each(?))
        AND state IN ('unlisted', 'failed', 'held')"""
    return [url_id for (url_id,) in db.execute(query, (json.dumps(list(ids)),))]


def check_times(db: Database) -> Iterator[tuple[int, int]]:
    """Each id with the time at which its answer was last confirmed."""
    return db.execute("SELECT id, checked_at FROM pages")


def paths_around(db: Database, path: str, each_way: int, block: int | None = None) -> list[tuple[int, int, str]]:
    """The published pages next to a path in the order of paths: the last run that asked for each, its id and path.

    With `block`, only those whose snapshot has that.
    """
    query = """SELECT run, id, path FROM (SELECT id, path FROM urls WHERE path {} :path ORDER BY path {} LIMIT :limit)
        CROSS JOIN pages USING (id) CROSS JOIN listings l USING (id)
        WHERE l.revision NOT NULL AND failing_since IS NULL AND (:block IS NULL OR instr(snapshot, :block))"""
    values = {"path": path, "limit": each_way, "block": None if block is None else pack_ids([block])}
    return [row for way in (("<", "DESC"), (">", "ASC")) for row in db.execute(query.format(*way), values)]


def paths_starting(db: Database, start: str, limit: int) -> list[str]:
    """Of the listable URLs among the first `limit`."""
    query = """SELECT path FROM (SELECT * FROM urls WHERE path BETWEEN :start AND :start || char(127) LIMIT :limit)
        WHERE state = 'listable'"""
    return [path for (path,) in db.execute(query, {"start": start, "limit": limit})]


def paths_by_id(db: Database, ids: Collection[int]) -> list[str]:
    query = "SELECT json_group_array(u.path) FROM json_each(?) j JOIN urls u ON u.id = j.value"
    paths: list[str] = json.loads(db.execute(query, (json.dumps(list(ids)),)).fetchone()[0])
    return paths


def answered_urls(db: Database) -> Iterator[Url]:
    """Those with a stored answer, however old."""
    return map(url_from, db.execute(f"SELECT {URL_COLUMNS} FROM pages CROSS JOIN urls u USING (id)"))


def current_answer(db: Database, last_finished_walk: int, url_id: int) -> Answer | None:
    row = db.execute(
        f"SELECT p.outcome, p.status FROM pages p JOIN urls u USING (id) WHERE id = :id AND {IS_CURRENT}",
        {"id": url_id, "since": last_finished_walk},
    ).fetchone()
    return Answer(OUTCOMES[row[0]], row[1]) if row else None


def paths_containing(db: Database, text: str) -> Iterator[tuple[int, str]]:
    return db.execute("SELECT id, path FROM urls WHERE instr(path, ?)", (text,))


def in_states(db: Database, states: Collection[UrlState], last_finished_walk: int) -> Iterator[Url]:
    rows = db.execute(
        f"SELECT {URL_COLUMNS} FROM urls u WHERE state IN (SELECT value FROM json_each(?)) AND walk >= ?",
        (json.dumps(list(states)), last_finished_walk),
    )
    return map(url_from, rows)


def nearest_first(db: Database) -> Iterator[int]:
    return (url_id for (url_id,) in db.execute("SELECT id FROM urls ORDER BY distance, id"))


def seeds(db: Database) -> Iterator[int]:
    """The URLs that a sitemap named: one of --from-sitemap, or one under audit. A URL may come twice."""
    return (url_id for (url_id,) in db.execute(_SEEDS))


def seeds_beyond(db: Database, walk: int, distance: int) -> Iterator[int]:
    """The seeds that the walk does not have at this distance."""
    query = f"SELECT id FROM ({_SEEDS}) CROSS JOIN urls USING (id) WHERE walk != ? OR distance IS NOT ?"
    return (url_id for (url_id,) in db.execute(query, (walk, distance)))


def source_ids(db: Database) -> Iterator[int]:
    """The URLs of --from-sitemap."""
    return (url_id for (url_id,) in db.execute("SELECT id FROM seeds"))


def has_seeds(db: Database) -> bool:
    return bool(db.execute(f"{_SEEDS} LIMIT 1").fetchone())


def seed_date(db: Database, url_id: int) -> str | None:
    row = db.execute("SELECT lastmod FROM seeds WHERE id = ?", (url_id,)).fetchone()
    return row[0] if row else None


def alternates_of(db: Database, url_id: int) -> str | None:
    row = db.execute(f"SELECT {ALTERNATES} FROM pages p WHERE id = ?", (url_id,)).fetchone()
    return row[0] if row else None


def declared_alternates(db: Database) -> Iterator[tuple[int, str]]:
    return db.execute(f"SELECT id, {ALTERNATES} AS declared FROM pages p WHERE declared NOT NULL")


def alternates_on(db: Database, hosts: tuple[str, str], crawl: Crawl) -> Iterator[str]:
    """The URLs of other sites that pages name as alternates, if they hold one of these texts.

    A copy does not count, nor a page that was itself only fetched as an alternate: two would keep each other listed.
    """
    rows = db.execute(
        f"""SELECT json_extract(a.value, '$[1]') AS url
        FROM pages p CROSS JOIN json_each({ALTERNATES}) a CROSS JOIN urls u ON u.id = p.id
        WHERE (instr(a.value, ?) OR instr(a.value, ?)) AND typeof(url) = 'text'
            AND u.state = 'listable' AND u.walk >= ?
            AND (u.parent NOT NULL OR u.id IN ({_SEEDS}) OR u.path IN (SELECT value FROM json_each(?)))
            AND NOT EXISTS (SELECT 1 FROM marks m WHERE mark = 'copy' AND m.id = u.id)""",
        (*hosts, crawl.last_finished_walk, json.dumps(crawl.start_paths)),
    )
    return (url for (url,) in rows)


def run_of_answer(db: Database, url_id: int) -> int | None:
    row = db.execute("SELECT run FROM pages WHERE id = ?", (url_id,)).fetchone()
    return row[0] if row else None


def unreached(db: Database, paths: Iterable[str], walk: int) -> Iterator[list[str]]:
    """Batches of those paths to which no followed link has led in this walk."""
    query = """SELECT DISTINCT value FROM json_each(?) j
        WHERE NOT EXISTS (SELECT 1 FROM urls u WHERE u.path = j.value AND walk = ? AND distance NOT NULL)"""
    waiting = iter(paths)
    while batch := list(islice(waiting, _BATCH)):
        if found := [path for (path,) in db.execute(query, (json.dumps(batch), walk))]:
            yield found


def pages_with_fact(db: Database, name: str) -> Iterator[tuple[int, Facts]]:
    """Those whose fact of this name does not have its default."""
    rows = db.execute("SELECT id, facts FROM pages WHERE json_type(facts, '$.' || ?) NOT NULL", (name,))
    return ((url_id, facts_from(facts)) for url_id, facts in rows)


def titles_of_paths_containing(db: Database, text: str) -> Iterator[tuple[str, str | None]]:
    return db.execute(
        """SELECT u.path, json_extract(p.facts, '$.title') FROM pages p CROSS JOIN urls u USING (id)
        WHERE p.outcome = 'page' AND u.state IN ('listable', 'unlisted') AND instr(u.path, ?)""",
        (text,),
    )


def temporary_redirects(db: Database, walk: int) -> dict[int, int]:
    """Those to other URLs of the site, with their targets."""
    query = "SELECT id, target FROM pages WHERE status IN (302, 303, 307) AND target NOT NULL AND walk = ?"
    return dict(db.execute(query, (walk,)))


def response_times(db: Database, last_finished_walk: int) -> Iterator[int]:
    return (millis for (millis,) in db.execute("SELECT millis FROM pages WHERE walk >= ?", (last_finished_walk,)))


def overviews(db: Database) -> Iterator[Overview]:
    """Of every URL."""
    query = "SELECT id, u.path, json_extract(p.facts, '$.language') FROM urls u LEFT JOIN pages p USING (id)"
    return map(Overview._make, db.execute(query))
