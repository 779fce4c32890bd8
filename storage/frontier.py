"""The frontier: which URLs wait, and how far each is from a start page."""

import json
import random
from array import array
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from enum import Enum

from storage import queries
from storage.database import Database
from storage.packing import alternate_ids, followed_ids, unpack_ids
from storage.records import MAX_HOPS, START, VISITED, Page, Url, UrlState, depth_of, hops_of, one_hop_on, one_level_down
from storage.rows import PAGE_COLUMNS, URL_COLUMNS, save_page, url_and_page_from, url_from

CACHED_IDS = 100_000

_BATCH = 1000
_PROBES = 300
_UNREACHED = 0xFFFFFFFF
# Places in the queue. Most URLs have the number of their parameters, so that a page is known before its other views.
_NEWS_ORDER = -2
_NEW_SEED_ORDER = -1
_POSTPONED_ORDER = 1 << 40
_RETRY_ORDER = 2 << 40
_SLOW_RETRY_ORDER = 3 << 40
_END = 4 << 40

_UPDATE_URL = """
    UPDATE urls SET walk = :walk, distance = :distance, parent = :parent, state = :state,
        link_text = coalesce(:link_text, link_text), queue_order = iif(walk = :walk, min(queue_order, :order), :order)
    WHERE id = :id
"""


class Queue(Enum):
    """The parts of the queue, each as its first and last place."""

    WHOLE = (_NEWS_ORDER, _END)
    NEWS = (_NEWS_ORDER, _NEW_SEED_ORDER)
    BACKLOG = (0, _END)
    RETRIES = (_RETRY_ORDER, _END)


def add_url(db: Database, path: str) -> int:
    """Returns its id. A new URL is in no walk until one reaches it."""
    db.execute("INSERT OR IGNORE INTO urls (path) VALUES (?)", (path,))
    url_id = queries.id_of(db, path)
    assert url_id
    return url_id


def note_linked_as(db: Database, path: str, spelling: str) -> bool:
    """Returns whether that is news. The first such spelling is kept."""
    query = "UPDATE urls SET linked_as = ? WHERE path = ? AND linked_as IS NULL"
    return bool(db.execute(query, (spelling, path)).rowcount)


def save_spelling(db: Database, url_id: int, spelling: str | None) -> None:
    db.execute("UPDATE urls SET spelling = ? WHERE id = ?", (spelling, url_id))


def _no_label(path: str) -> None:
    return None


class Frontier:
    """One walk's view of the frontier. Its caller owns the transaction, and drops it after a rollback.

    Claiming writes nothing, so whatever is in flight at a crash is still queued.
    """

    def __init__(
        self,
        db: Database,
        walk: int,
        first_state: Callable[[str, int], UrlState],
        *,
        follows_links: bool = True,
        is_nearest_first: bool = False,
        has_exact_distances: bool = True,
    ) -> None:
        """`first_state(path, depth)` gives QUEUED, or the state that keeps the URL from being fetched."""
        self.counts = Counter(queries.count_states(db, walk))
        self._db = db
        self._walk = walk
        self._first_state = first_state
        self._follows_links = follows_links
        self._is_nearest_first = is_nearest_first
        self._has_exact_distances = has_exact_distances  # or else a shorter way is not passed on to the pages behind
        self._ids: dict[str, int] = {}
        self._unsaved_paths: dict[int, str] = {}
        self._requeued: deque[int] | None = None  # the known URLs that were reached, during a replay
        self._label_of: Callable[[str], int | None] = _no_label  # for the links of the page that is being recorded
        # By id, a distance that the stored one does not exceed. It spares most links a query.
        self._distances = array("I", [_UNREACHED]) * (queries.last_id(db) + 1)

    def count_fetched(self) -> int:
        return sum(self.counts[state] for state in VISITED)

    @property
    def next_id(self) -> int:
        """The id that the next new URL gets."""
        return len(self._distances)

    def begin(self, start_paths: Sequence[str], *, is_new_walk: bool) -> None:
        """Puts the start pages and the seeds at the start of the walk. In an old walk, new seeds are news."""
        if self._follows_links:
            start_ids = self.identify(start_paths)
            self._reach(start_ids, START, None)
            self.hurry(start_ids)
        seeds = array("I", queries.seeds_beyond(self._db, self._walk, START))
        for first in range(0, len(seeds), _BATCH):
            batch = seeds[first : first + _BATCH]
            self._reach(batch, START, None)
            self.hurry(() if is_new_walk else batch, _NEW_SEED_ORDER)

    def add_unreached(self, paths: Iterable[str]) -> bool:
        """Puts them at the start of the walk, as news. Returns whether there were any."""
        has_any = False
        for batch in queries.unreached(self._db, paths, self._walk):
            ids = self.identify(batch)
            self._reach(ids, START, None)
            self.hurry(ids, _NEW_SEED_ORDER)
            has_any = True
        return has_any

    def replay(self) -> Iterator[list[tuple[Url, Page]]]:
        """Batches of the queued URLs that an earlier walk has an answer for. Recording them leads to more.

        The last are the published pages that no link has reached, as a fresh list and a stale one disagree about the
        entries that have moved between them.
        """
        query = "SELECT id FROM urls u CROSS JOIN pages p USING (id) WHERE state = 'queued' AND u.walk = ?"
        self._requeued = deque(url_id for (url_id,) in self._db.execute(query, (self._walk,)))
        yield from self._replay_batches(self._requeued)
        unlinked = self._db.execute(
            """SELECT distance, json_group_array(id) FROM urls CROSS JOIN listings USING (id)
            WHERE revision NOT NULL AND walk < ? AND distance NOT NULL AND state != 'volatile-id' GROUP BY distance""",
            (self._walk,),
        ).fetchall()
        for distance, ids in unlinked:
            self._reach(json.loads(ids), distance, None)
        yield from self._replay_batches(self._requeued)
        self._requeued = None

    def _replay_batches(self, waiting: deque[int]) -> Iterator[list[tuple[Url, Page]]]:
        while waiting:
            ids = dict.fromkeys(waiting.popleft() for _ in range(min(len(waiting), _BATCH)))
            known = self.claim_known(ids)
            yield [(url, page) for url, page in known if url.state is UrlState.QUEUED and page.check.walk != self._walk]

    def claim(self, limit: int, in_flight: Collection[int], part: Queue) -> list[tuple[Url, Page | None]]:
        """The next queued URLs that are not in flight, each with what it answered before."""
        rows = self._db.execute(
            f"""SELECT {URL_COLUMNS}, {PAGE_COLUMNS} FROM urls u LEFT JOIN pages p USING (id)
            WHERE u.state = 'queued' AND u.walk = ? AND u.queue_order BETWEEN ? AND ?
                AND u.id NOT IN (SELECT value FROM json_each(?))
            ORDER BY u.queue_order, u.distance, u.id LIMIT ?""",
            (self._walk, *part.value, json.dumps(list(in_flight)), limit),
        )
        claimed = [url_and_page_from(row) for row in rows]
        for url, _ in claimed:
            self._distances[url.id] = url.distance or _UNREACHED
        return claimed

    def claim_known(self, ids: Iterable[int]) -> list[tuple[Url, Page]]:
        """Those of the URLs that are in this walk and have an answer, whether they are queued or not."""
        claimed = [(url, page) for url, page in queries.with_pages(self._db, ids) if url.walk == self._walk]
        for url, _ in claimed:
            self._distances[url.id] = url.distance or _UNREACHED
        return claimed

    def hurry(self, ids: Collection[int], order: int = _NEWS_ORDER) -> None:
        """Moves those of the URLs that are queued into the news."""
        query = "UPDATE urls SET queue_order = ? WHERE state = 'queued' AND id IN (SELECT value FROM json_each(?))"
        self._db.execute(query, (order, json.dumps(list(ids))))

    def some_queued(self) -> list[tuple[Url, Page | None]]:
        """A sample from all over the queue, each with what it answered before."""
        size = len(self._distances)
        rows = self._db.execute(
            f"""SELECT {URL_COLUMNS}, {PAGE_COLUMNS} FROM json_each(?) j CROSS JOIN urls u ON u.id = j.value
            LEFT JOIN pages p ON p.id = u.id WHERE u.state = 'queued' AND u.walk = ?""",
            (json.dumps(random.sample(range(size), min(size, _PROBES))), self._walk),
        )
        return [url_and_page_from(row) for row in rows]

    def identify(self, paths: Collection[str]) -> list[int]:
        """The ids of `paths`. New ones get their rows when the page that names them is recorded."""
        if len(self._ids) > CACHED_IDS and not self._unsaved_paths:
            self._ids.clear()
        try:
            return list(map(self._ids.__getitem__, paths))
        except KeyError:
            self._look_up([path for path in paths if path not in self._ids])
            return list(map(self._ids.__getitem__, paths))

    def identify_links(self, paths: Collection[str], label_of: Callable[[str], int | None]) -> list[int]:
        """As `identify`. `label_of` gives a checksum of the text of the link to a path."""
        self._label_of = label_of
        return self.identify(paths)

    def record(self, url_id: int, page: Page, state: UrlState) -> None:
        """Stores a claimed URL's answer, queues its links, and lowers every distance that they shorten."""
        save_page(self._db, url_id, page)
        self._change_state(url_id, state)
        nearer = deque(self._follow_links(url_id, page))
        while nearer and self._has_exact_distances:
            next_id = nearer.popleft()
            if stored := queries.page_by_id(self._db, next_id):
                nearer.extend(self._follow_links(next_id, stored))
        if page.links.nofollow:
            self._meet(unpack_ids(page.links.nofollow), UrlState.NOFOLLOW, url_id)
        if page.links.mirrored:
            self._meet(unpack_ids(page.links.mirrored), UrlState.MIRRORED_LINK, url_id)
        self._label_of = _no_label

    def _change_state(self, url_id: int, state: UrlState) -> None:
        before = UrlState.QUEUED  # as nearly all are, which spares a query
        if not self._db.execute(
            "UPDATE urls SET state = ? WHERE id = ? AND state = ?", (state, url_id, before)
        ).rowcount:
            before = queries.url_by_id(self._db, url_id).state
            self._set_state([url_id], state)
        self.counts[before] -= 1
        self.counts[state] += 1

    def hold(self, ids: Collection[int]) -> None:
        """Takes claimed URLs out of the queue for now."""
        self._set_state(ids, UrlState.HELD)
        self.counts[UrlState.QUEUED] -= len(ids)

    def release(self, ids: Collection[int]) -> None:
        self._set_state(ids, UrlState.QUEUED)
        self.counts[UrlState.QUEUED] += len(ids)

    def _set_state(self, ids: Collection[int], state: UrlState) -> None:
        query = "UPDATE urls SET state = ? WHERE id IN (SELECT value FROM json_each(?))"
        self._db.execute(query, (state, json.dumps(list(ids))))

    def requeue(self, url: Url, page: Page) -> None:
        """Queues a visited URL again, with `page` as what it answered before."""
        save_page(self._db, url.id, page)
        self._change_state(url.id, UrlState.QUEUED)

    def postpone(self, url_id: int) -> bool:
        """Moves a queued URL behind all but the retries. Returns False if it is that far back already."""
        query = "UPDATE urls SET queue_order = :order WHERE id = :id AND queue_order < :order"
        return bool(self._db.execute(query, {"order": _POSTPONED_ORDER, "id": url_id}).rowcount)

    def queue_retries(self, before_run: int) -> None:
        """Queues the failures of earlier runs behind all other URLs.

        Those that have waited longest go first, but any that gave no answer go last, as they may hang again.
        """
        queued = self._db.execute(
            """UPDATE urls SET state = 'queued', queue_order =
                (SELECT run + iif(failure_outcome = 'network-error', ?, ?) FROM pages WHERE id = urls.id)
            WHERE state = 'failed'
                AND id IN (SELECT id FROM pages WHERE failing_since IS NOT NULL AND walk = ? AND run < ?)""",
            (_SLOW_RETRY_ORDER, _RETRY_ORDER, self._walk, before_run),
        ).rowcount
        self.counts[UrlState.FAILED] -= queued
        self.counts[UrlState.QUEUED] += queued

    def cancel_retries(self) -> None:
        """Takes them out of the queue. Their failures stand."""
        cancelled = self._db.execute(
            """UPDATE urls SET state = 'failed'
            WHERE state = 'queued' AND id IN (SELECT id FROM pages WHERE failing_since IS NOT NULL AND walk = ?)""",
            (self._walk,),
        ).rowcount
        self.counts[UrlState.QUEUED] -= cancelled
        self.counts[UrlState.FAILED] += cancelled

    def _look_up(self, paths: list[str]) -> None:
        for path, url_id in zip(paths, queries.ids_of(self._db, paths), strict=True):
            if url_id:
                self._ids[path] = url_id
            elif path not in self._ids:
                new_id = len(self._distances)
                self._distances.append(_UNREACHED)
                self._ids[path] = new_id
                self._unsaved_paths[new_id] = path

    def _follow_links(self, url_id: int, page: Page) -> list[int]:
        """Returns the visited URLs that came nearer, whose links have to be followed again."""
        if not self._follows_links:
            self._meet(followed_ids(page), UrlState.NOT_AN_ENTRY, url_id)
            return []
        distance = self._distances[url_id]
        targets = [page.target] if isinstance(page.target, int) else []
        is_end_of_chain = hops_of(distance) >= MAX_HOPS
        nearer = []
        if targets and not is_end_of_chain:
            nearer += self._reach(targets, one_hop_on(distance), url_id)
        nearer += self._reach(unpack_ids(page.links.followed), one_level_down(distance), url_id)
        if page.links.alternates:
            nearer += self._reach(alternate_ids(page.links.alternates), one_level_down(distance), url_id)
        if is_end_of_chain:
            self._meet(targets, UrlState.REDIRECT_CHAIN, url_id)
        return nearer

    def _reach(self, ids: Iterable[int], distance: int, parent: int | None) -> list[int]:
        """Brings URLs to `distance` unless they are nearer. Returns the visited ones that moved."""
        distances = self._distances
        farther = [url_id for url_id in ids if distances[url_id] > distance]
        if not farther:
            return []
        depth = depth_of(distance)
        new_paths, stored = self._new_and_stored(farther)
        new = []
        for url_id, path in new_paths.items():
            distances[url_id] = distance
            new.append(Url(url_id, path, self._walk, distance, parent, self._first_state(path, depth)))
        self._insert(new)
        moved = []
        for url in stored:
            if url.walk == self._walk and url.distance is not None and url.distance <= distance:
                distances[url.id] = url.distance
            else:
                distances[url.id] = distance
                moved.append(Url(url.id, url.path, self._walk, distance, parent, self._state_at(url, depth)))
                self._uncount(url)
        self._update(moved)
        if self._requeued is not None:
            self._requeued.extend(url.id for url in moved if url.state is UrlState.QUEUED)
        return [url.id for url in moved if url.state in VISITED]

    def _state_at(self, url: Url, depth: int) -> UrlState:
        """A URL that this walk has queued may be in flight, so it stays queued."""
        if url.walk == self._walk and (url.state in VISITED or url.state in (UrlState.QUEUED, UrlState.HELD)):
            return url.state
        return self._first_state(url.path, depth)

    def _meet(self, ids: Iterable[int], state: UrlState, parent: int) -> None:
        """Notes URLs that were met but are not to be followed from here."""
        unreached = [url_id for url_id in ids if self._distances[url_id] == _UNREACHED]
        new_paths, stored = self._new_and_stored(unreached)
        self._insert([Url(url_id, path, self._walk, None, parent, state) for url_id, path in new_paths.items()])
        self._update(
            [Url(url.id, url.path, self._walk, None, parent, state) for url in stored if url.walk != self._walk]
        )

    def _new_and_stored(self, ids: list[int]) -> tuple[dict[int, str], list[Url]]:
        """The paths of those that have no row yet, and the rows of the others."""
        new_paths = {}
        stored_ids = []
        for url_id in dict.fromkeys(ids):
            if url_id in self._unsaved_paths:
                new_paths[url_id] = self._unsaved_paths.pop(url_id)
            else:
                stored_ids.append(url_id)
        if not stored_ids:
            return new_paths, []
        (found,) = self._db.execute(
            f"SELECT json_group_array(json_array({URL_COLUMNS})) FROM json_each(?) j JOIN urls u ON u.id = j.value",
            (json.dumps(stored_ids),),
        ).fetchone()
        return new_paths, [url_from(row) for row in json.loads(found)]

    def _insert(self, urls: list[Url]) -> None:
        if urls:
            rows = [(*url[:6], self._label_of(url.path), self._order_of(url.path)) for url in urls]
            columns = "id, path, walk, distance, parent, state, link_text, queue_order"
            self._db.executemany(f"INSERT INTO urls ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
            self.counts.update(url.state for url in urls)

    def _update(self, urls: list[Url]) -> None:
        if urls:
            rows = [
                url._asdict() | {"link_text": self._label_of(url.path), "order": self._order_of(url.path)}
                for url in urls
            ]
            self._db.executemany(_UPDATE_URL, rows)
            self.counts.update(url.state for url in urls)

    def _order_of(self, path: str) -> int:
        return 0 if self._is_nearest_first or "?" not in path else 1 + path.count("&")

    def _uncount(self, url: Url) -> None:
        if url.walk == self._walk:
            self.counts[url.state] -= 1
