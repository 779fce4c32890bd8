"""The frontier: which URLs wait, and how far each is from a start page."""

import json
from array import array
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Sequence

from storage.database import Database
from storage.queries import PAGE_COLUMNS, URL_COLUMNS, count_states, page_by_id, url_and_page
from storage.records import LEVEL, QUEUED, VISITED, Page, Url, alternate_ids, unpack_ids

MAX_HOPS = 20
CACHED_IDS = 100_000

_UNKNOWN = 0xFFFFFFFF
_SAVE_PAGE = f"REPLACE INTO pages (id, {', '.join(Page._fields)}) VALUES (?{', ?' * len(Page._fields)})"

# Under --recheck-after, pages that need no request go first, then new URLs, then the stalest.
_MOVE = """
    UPDATE urls SET walk = ?2, distance = ?3, parent = ?4, state = ?5, turn = iif(?6 IS NULL, 0, coalesce(
        (SELECT iif(checked_at > ?6, -1, checked_at) FROM pages WHERE id = ?1), 0))
    WHERE id = ?1
"""


class Frontier:
    """One walk's view of the frontier. Its caller owns the transaction, and drops it after a rollback.

    Claiming writes nothing, so whatever is in flight at a crash is still queued.
    """

    def __init__(
        self, db: Database, walk: int, admit: Callable[[str, int], str], recent_after: int | None = None
    ) -> None:
        """`admit(path, depth)` gives QUEUED, or the state that parks the URL."""
        self._db, self._walk, self._admit, self._recent_after = db, walk, admit, recent_after
        self.counts = Counter(count_states(db, walk))
        self._ids: dict[str, int] = {}
        self._unsaved: dict[int, str] = {}
        # By id, a distance that the stored one does not exceed. It spares most links a query.
        last_id = db.execute("SELECT coalesce(max(id), 0) FROM urls").fetchone()[0]
        self._distances = array("I", [_UNKNOWN]) * (last_id + 1)

    def begin(self, starts: Sequence[str]) -> None:
        """Opens a new walk with the start pages and the seeds."""
        self._db.execute("DELETE FROM facets")
        self._reach(self.identify(starts), LEVEL, None)
        seeds = self._db.execute("SELECT id FROM seeds")
        while rows := seeds.fetchmany(1000):
            self._reach([row[0] for row in rows], LEVEL, None)

    def claim(self, limit: int, busy: Collection[int]) -> list[tuple[Url, Page | None]]:
        """The next queued URLs outside `busy`, each with what it answered before."""
        rows = self._db.execute(
            f"""SELECT {URL_COLUMNS}, {PAGE_COLUMNS} FROM urls u LEFT JOIN pages p USING (id)
            WHERE u.state = 'queued' AND u.walk = ? AND u.id NOT IN (SELECT value FROM json_each(?))
            ORDER BY u.turn, u.distance, u.id LIMIT ?""",
            (self._walk, json.dumps(list(busy)), limit),
        )
        claimed = [url_and_page(row) for row in rows]
        for url, _ in claimed:
            self._distances[url.id] = url.distance or _UNKNOWN
        return claimed

    def identify(self, paths: Sequence[str]) -> list[int]:
        """The ids of `paths`. New ones get their rows when the page that names them is recorded."""
        if len(self._ids) > CACHED_IDS and not self._unsaved:
            self._ids.clear()
        ids = self._ids
        if missing := [path for path in paths if path not in ids]:
            # One row back, not one a path: every row hands the interpreter to the worker threads.
            (found,) = self._db.execute(
                "SELECT json_group_array((SELECT id FROM urls WHERE path = value)) FROM json_each(?)",
                (json.dumps(missing),),
            ).fetchone()
            for path, url_id in zip(missing, json.loads(found), strict=True):
                if url_id:
                    ids[path] = url_id
                elif path not in ids:
                    ids[path] = len(self._distances)
                    self._unsaved[ids[path]] = path
                    self._distances.append(_UNKNOWN)
        return [ids[path] for path in paths]

    def record(self, url_id: int, page: Page, state: str) -> None:
        """Stores a claimed URL's outcome, queues its links, and lowers every distance that they shorten."""
        self._db.execute(_SAVE_PAGE, (url_id, *page))
        self.settle(url_id, state)
        lowered = deque(self._spread(url_id, page))
        while lowered:
            next_id = lowered.popleft()
            if stored := page_by_id(self._db, next_id):
                lowered.extend(self._spread(next_id, stored))
        self._hold(unpack_ids(page.nofollow), "nofollow", url_id)
        self._hold(unpack_ids(page.mirrored), "trap:mirror", url_id)

    def settle(self, url_id: int, state: str) -> None:
        """Takes a claimed URL off the queue."""
        self._db.execute("UPDATE urls SET state = ? WHERE id = ?", (state, url_id))
        self.counts[QUEUED] -= 1
        self.counts[state] += 1

    def requeue(self, url: Url, page: Page) -> None:
        """Queues a visited URL again, with `page` as what it answered before."""
        self._db.execute(_SAVE_PAGE, (url.id, *page))
        self._db.execute("UPDATE urls SET state = 'queued' WHERE id = ?", (url.id,))
        self.counts[url.state] -= 1
        self.counts[QUEUED] += 1

    def count_facet(self, path: str, listable: bool) -> tuple[int, int]:
        """Adds a fetched variant of `path`; returns how many were fetched, and how many of those were listable."""
        self._db.execute(
            """INSERT INTO facets VALUES (?, 1, ?)
            ON CONFLICT (path) DO UPDATE SET fetched = fetched + 1, listable = listable + excluded.listable""",
            (path, listable),
        )
        fetched, good = self._db.execute("SELECT fetched, listable FROM facets WHERE path = ?", (path,)).fetchone()
        return fetched, good

    def newest(self, limit: int) -> list[str]:
        """Paths from the far end of the queue."""
        rows = self._db.execute(
            """SELECT path FROM urls WHERE state = 'queued' AND walk = ?
            ORDER BY turn DESC, distance DESC, id DESC LIMIT ?""",
            (self._walk, limit),
        )
        return [path for (path,) in rows]

    def _spread(self, url_id: int, page: Page) -> list[int]:
        distance = self._distances[url_id]
        lowered = []
        if page.target and distance % LEVEL < MAX_HOPS:
            lowered += self._reach([page.target], distance + 1, url_id)
        below = (distance // LEVEL + 1) * LEVEL
        lowered += self._reach(unpack_ids(page.links), below, url_id)
        if page.alternates:
            lowered += self._reach(alternate_ids(page.alternates), below, url_id)
        if page.target and distance % LEVEL >= MAX_HOPS:
            self._hold([page.target], "trap:chain", url_id)
        return lowered

    def _reach(self, ids: Iterable[int], distance: int, parent: int | None) -> list[int]:
        """Brings URLs to `distance` unless they are nearer. Returns the visited ones that moved."""
        distances = self._distances
        farther = [url_id for url_id in ids if distances[url_id] > distance]
        if not farther:
            return []
        depth = distance // LEVEL
        new, stored = self._split(farther)
        for url_id, _ in new:
            distances[url_id] = distance
        self._insert([(url_id, path, distance, parent, self._admit(path, depth)) for url_id, path in new])
        moves, lowered = [], []
        for url in stored:
            met = url.walk == self._walk
            if met and url.distance is not None and url.distance <= distance:
                distances[url.id] = url.distance
                continue
            distances[url.id] = distance
            if met and (url.state in VISITED or url.state == QUEUED):  # a queued one may be in flight
                lowered += [url.id] * (url.state != QUEUED)
                moves.append((url, distance, parent, url.state))
            else:
                moves.append((url, distance, parent, self._admit(url.path, depth)))
        self._move(moves)
        return lowered

    def _hold(self, ids: Iterable[int], state: str, parent: int) -> None:
        """Notes URLs that were met but are not to be followed from here."""
        if unreached := [url_id for url_id in ids if self._distances[url_id] == _UNKNOWN]:
            new, stored = self._split(unreached)
            self._insert([(url_id, path, None, parent, state) for url_id, path in new])
            self._move([(url, None, parent, state) for url in stored if url.walk != self._walk])

    def _split(self, ids: list[int]) -> tuple[list[tuple[int, str]], list[Url]]:
        """Those of `ids` that have no row yet, with their paths; and the rows of the others."""
        new, old = [], []
        for url_id in dict.fromkeys(ids):
            if path := self._unsaved.pop(url_id, None):
                new.append((url_id, path))
            else:
                old.append(url_id)
        if not old:
            return new, []
        (found,) = self._db.execute(
            f"SELECT json_group_array(json_array({URL_COLUMNS})) FROM json_each(?) j JOIN urls u ON u.id = j.value",
            (json.dumps(old),),
        ).fetchone()
        return new, [Url._make(row) for row in json.loads(found)]

    def _insert(self, rows: Sequence[tuple[int, str, int | None, int | None, str]]) -> None:
        if rows:
            self._db.executemany(
                "INSERT INTO urls (id, path, distance, parent, state, walk) VALUES (?, ?, ?, ?, ?, ?)",
                [(*row, self._walk) for row in rows],
            )
            self.counts.update(row[-1] for row in rows)

    def _move(self, moves: Sequence[tuple[Url, int | None, int | None, str]]) -> None:
        if moves:
            self._db.executemany(_MOVE, [(url.id, self._walk, *place, self._recent_after) for url, *place in moves])
            self.counts.subtract(url.state for url, *_ in moves if url.walk == self._walk)
            self.counts.update(state for *_, state in moves)


def requeue_failures(db: Database, walk: int, before_run: int) -> None:
    db.execute(
        """UPDATE urls SET state = 'queued'
        WHERE id IN (SELECT id FROM pages WHERE failing_since IS NOT NULL AND walk = ? AND run < ?)""",
        (walk, before_run),
    )


def barren_facets(db: Database, fetched: int) -> set[str]:
    return {path for (path,) in db.execute("SELECT path FROM facets WHERE fetched >= ? AND NOT listable", (fetched,))}
