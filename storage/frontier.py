"""The frontier: which URLs wait, and how far each is from a start page."""

import json
import random
from array import array
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum

from storage import queries
from storage.database import Database
from storage.packing import alternate_ids, followed_ids, unpack_ids
from storage.records import MAX_HOPS, START, VISITED, Page, Url, UrlState, depth_of, hops_of, one_hop_on, one_level_down
from storage.rows import PAGE_COLUMNS, URL_COLUMNS, save_page, url_and_page_from, url_from

_CACHED_IDS = 100_000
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

_IS_AMONG = "id IN (SELECT value FROM json_each(?))"
_IS_FAILING = "id IN (SELECT id FROM pages WHERE failing_since IS NOT NULL AND walk = ? AND run <= ?)"
_SAVE_URL = """
    INSERT INTO urls (id, path, walk, distance, parent, state, link_text, queue_order) VALUES (?, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (id) DO UPDATE SET walk = excluded.walk, distance = excluded.distance, parent = excluded.parent,
        state = excluded.state, link_text = coalesce(excluded.link_text, link_text),
        queue_order = iif(walk = excluded.walk, min(queue_order, excluded.queue_order), excluded.queue_order)
"""

Claim = tuple[Url, Page | None]  # a URL with what it answered before
Labeller = Callable[[str], int | None]  # gives a checksum of the text of a page's link to a path


class Queue(Enum):
    """The parts of the queue, each as its first and last place."""

    WHOLE = (_NEWS_ORDER, _END)
    NEWS = (_NEWS_ORDER, _NEW_SEED_ORDER)
    BACKLOG = (0, _END)
    RETRIES = (_RETRY_ORDER, _END)


def add_url(db: Database, path: str) -> int:
    """Returns its id. A new URL is in no walk until one reaches it."""
    db.execute("INSERT OR IGNORE INTO urls (path) VALUES (?)", (path,))
    return int(db.execute("SELECT id FROM urls WHERE path = ?", (path,)).fetchone()[0])


def note_linked_as(db: Database, path: str, spelling: str) -> bool:
    """Returns whether that is news. The first such spelling is kept."""
    query = "UPDATE urls SET linked_as = ? WHERE path = ? AND linked_as IS NULL"
    return bool(db.execute(query, (spelling, path)).rowcount)


def save_spelling(db: Database, url_id: int, spelling: str | None) -> None:
    db.execute("UPDATE urls SET spelling = ? WHERE id = ?", (spelling, url_id))


@dataclass
class Frontier:
    """One walk's view of the frontier. Its caller owns the transaction, and drops it after a rollback.

    Claiming writes nothing, so whatever is in flight at a crash is still queued.
    """

    db: Database
    walk: int
    first_state: Callable[[str, int], UrlState]  # for a path and depth: QUEUED, or what keeps it from being fetched
    follows_links: bool
    is_nearest_first: bool
    has_exact_distances: bool  # or else a shorter way is not passed on to the pages behind
    counts: Counter[UrlState] = field(init=False)
    new_urls: dict[int, Url] = field(default_factory=dict)  # by id; they get rows when their page is recorded
    _ids: dict[str, int] = field(default_factory=dict)
    _to_replay: deque[int] | None = None
    # By id, a distance that the stored one does not exceed. It spares most links a query.
    _distances: "array[int]" = field(init=False)

    def __post_init__(self) -> None:
        self.counts = Counter(queries.count_states(self.db, self.walk))
        self._distances = array("I", [_UNREACHED]) * (queries.last_id(self.db) + 1)

    def count_fetched(self) -> int:
        return sum(self.counts[state] for state in VISITED)

    def begin(self, start_paths: Sequence[str], *, is_new_walk: bool) -> None:
        """Puts the start pages and the seeds at the start of the walk. In an old walk, new seeds are news."""
        if self.follows_links:
            start_ids = self.identify(start_paths)
            self._reach(start_ids, START)
            self.hurry(start_ids)
        seeds = array("I", queries.seeds_beyond(self.db, self.walk, START))
        for first in range(0, len(seeds), _BATCH):
            batch = seeds[first : first + _BATCH]
            self._reach(batch, START)
            self.hurry(() if is_new_walk else batch, _NEW_SEED_ORDER)

    def add_unreached(self, paths: Iterable[str]) -> bool:
        """Puts those that no link has reached at the start of the walk, as news. Returns whether there were any."""
        ids: list[int] = []
        for batch in queries.unreached(self.db, paths, self.walk):
            ids = self.identify(batch)
            self._reach(ids, START)
            self.hurry(ids, _NEW_SEED_ORDER)
        return bool(ids)

    def replay(self) -> Iterator[tuple[Url, Page]]:
        """The queued URLs that an earlier walk has an answer for. Recording them leads to more.

        The last are the published pages that no link has reached, as a fresh list and a stale one disagree about the
        entries that have moved between them.
        """
        query = "SELECT id FROM urls u CROSS JOIN pages p USING (id) WHERE state = 'queued' AND u.walk = ?"
        self._to_replay = deque(url_id for (url_id,) in self.db.execute(query, (self.walk,)))
        yield from self._replay_waiting()
        query = """SELECT distance, json_group_array(id) FROM urls CROSS JOIN listings USING (id)
            WHERE revision NOT NULL AND walk < ? AND distance NOT NULL AND state != 'volatile-id' GROUP BY distance"""
        for distance, ids in self.db.execute(query, (self.walk,)).fetchall():
            self._reach(json.loads(ids), distance)
        yield from self._replay_waiting()
        self._to_replay = None

    def _replay_waiting(self) -> Iterator[tuple[Url, Page]]:
        while waiting := self._to_replay:
            ids = dict.fromkeys(waiting.popleft() for _ in range(min(len(waiting), _BATCH)))
            for url, page in queries.with_pages(self.db, ids):
                if url.state is UrlState.QUEUED and page.check.walk != self.walk:
                    yield url, page

    def claim(self, limit: int, in_flight: Collection[int], part: Queue) -> list[Claim]:
        """The next queued URLs that are not in flight."""
        query = f"""SELECT {URL_COLUMNS}, {PAGE_COLUMNS} FROM urls u LEFT JOIN pages p USING (id)
            WHERE u.state = 'queued' AND u.walk = ? AND u.queue_order BETWEEN ? AND ? AND NOT u.{_IS_AMONG}
            ORDER BY u.queue_order, u.distance, u.id LIMIT ?"""
        rows = self.db.execute(query, (self.walk, *part.value, json.dumps(list(in_flight)), limit))
        return [url_and_page_from(row) for row in rows]

    def some_queued(self) -> list[Claim]:
        """A sample from all over the queue."""
        ids = random.sample(range(len(self._distances)), min(len(self._distances), _PROBES))
        query = f"""SELECT {URL_COLUMNS}, {PAGE_COLUMNS} FROM json_each(?) j CROSS JOIN urls u ON u.id = j.value
            LEFT JOIN pages p ON p.id = u.id WHERE u.state = 'queued' AND u.walk = ?"""
        return [url_and_page_from(row) for row in self.db.execute(query, (json.dumps(ids), self.walk))]

    def hurry(self, ids: Collection[int], order: int = _NEWS_ORDER) -> None:
        """Moves those of the URLs that are queued into the news."""
        if ids:
            query = f"UPDATE urls SET queue_order = ? WHERE state = 'queued' AND {_IS_AMONG}"
            self.db.execute(query, (order, json.dumps(list(ids))))

    def postpone(self, url_id: int) -> bool:
        """Moves a queued URL behind all but the retries. Returns False if it is that far back already."""
        query = "UPDATE urls SET queue_order = :order WHERE id = :id AND queue_order < :order"
        return bool(self.db.execute(query, {"order": _POSTPONED_ORDER, "id": url_id}).rowcount)

    def hold(self, ids: Collection[int]) -> None:
        """Takes claimed URLs out of the queue for now."""
        self._change_state(UrlState.QUEUED, UrlState.HELD, _IS_AMONG, json.dumps(list(ids)))

    def release(self, ids: Collection[int]) -> None:
        self._change_state(UrlState.HELD, UrlState.QUEUED, _IS_AMONG, json.dumps(list(ids)))

    def queue_retries(self, last_run: int) -> None:
        """Queues the failures of the runs up to that one, behind all other URLs.

        Those that have waited longest go first, but any that gave no answer go last, as they may hang again.
        """
        query = f"""UPDATE urls SET queue_order =
                (SELECT run + iif(failure_outcome = 'network-error', ?, ?) FROM pages WHERE id = urls.id)
            WHERE state = 'failed' AND {_IS_FAILING}"""
        self.db.execute(query, (_SLOW_RETRY_ORDER, _RETRY_ORDER, self.walk, last_run))
        self._change_state(UrlState.FAILED, UrlState.QUEUED, _IS_FAILING, self.walk, last_run)

    def cancel_retries(self) -> None:
        """Takes them out of the queue. Their failures stand."""
        self._change_state(UrlState.QUEUED, UrlState.FAILED, _IS_FAILING, self.walk, float("inf"))

    def identify(self, paths: Collection[str]) -> list[int]:
        """The ids of `paths`. Any that has none yet joins the new URLs."""
        if len(self._ids) > _CACHED_IDS and not self.new_urls:
            self._ids.clear()
        if unknown := [path for path in paths if path not in self._ids]:
            for path, url_id in zip(unknown, queries.ids_of(self.db, unknown), strict=True):
                if url_id:
                    self._ids[path] = url_id
                elif path not in self._ids:  # as it may be given twice
                    new_id = self._ids[path] = len(self._distances)
                    self._distances.append(_UNREACHED)
                    self.new_urls[new_id] = Url(new_id, path, 0, None, None, UrlState.QUEUED)
        return list(map(self._ids.__getitem__, paths))

    def store(self, url: Url, page: Page, state: UrlState) -> None:
        """Stores an answer without following its links."""
        save_page(self.db, url.id, page)
        if not self._change_state(url.state, state, "id = ?", url.id):  # it has been queued again since its claim
            self._change_state(queries.url_by_id(self.db, url.id).state, state, "id = ?", url.id)

    def record(self, url: Url, page: Page, state: UrlState, label_of: Labeller | None = None) -> None:
        """Stores a claimed URL's answer, queues its links, and lowers every distance that they shorten."""
        self.store(url, page, state)
        self._distances[url.id] = min(self._distances[url.id], url.distance or _UNREACHED)
        nearer = deque(self._follow_links(url.id, page, label_of))
        while nearer and self.has_exact_distances:
            next_id = nearer.popleft()
            if stored := queries.page_by_id(self.db, next_id):
                nearer.extend(self._follow_links(next_id, stored))
        self._meet(unpack_ids(page.links.nofollow), UrlState.NOFOLLOW, url.id)
        self._meet(unpack_ids(page.links.mirrored), UrlState.MIRRORED_LINK, url.id)

    def _change_state(self, before: UrlState, after: UrlState, condition: str, *values: object) -> int:
        """Returns how many URLs had the state `before`, and met the condition."""
        query = f"UPDATE urls SET state = ? WHERE state = ? AND {condition}"
        changed = self.db.execute(query, (after, before, *values)).rowcount
        self.counts[before] -= changed
        self.counts[after] += changed
        return changed

    def _follow_links(self, url_id: int, page: Page, label_of: Labeller | None = None) -> list[int]:
        """Returns the visited URLs that came nearer, whose links have to be followed again."""
        if not self.follows_links:
            self._meet(followed_ids(page), UrlState.NOT_AN_ENTRY, url_id)
            return []
        distance = self._distances[url_id]
        targets = [page.target] if isinstance(page.target, int) else []
        is_end_of_chain = hops_of(distance) >= MAX_HOPS
        nearer = [] if is_end_of_chain else self._reach(targets, one_hop_on(distance), url_id, label_of)
        links = [*unpack_ids(page.links.followed), *alternate_ids(page.links.alternates)]
        nearer += self._reach(links, one_level_down(distance), url_id, label_of)
        if is_end_of_chain:
            self._meet(targets, UrlState.REDIRECT_CHAIN, url_id)
        return nearer

    def _reach(
        self, ids: Iterable[int], distance: int, parent: int | None = None, label_of: Labeller | None = None
    ) -> list[int]:
        """Brings URLs to `distance` unless they are nearer. Returns the visited ones that moved."""
        distances = self._distances
        moved = []
        for url in self._urls([url_id for url_id in ids if distances[url_id] > distance]):
            is_in_walk = url.walk == self.walk
            if is_in_walk and url.distance is not None and url.distance <= distance:
                distances[url.id] = url.distance
                continue
            distances[url.id] = distance
            self.counts[url.state] -= is_in_walk
            # A URL that this walk has queued may be in flight, so it stays queued.
            keeps_state = is_in_walk and url.state in (UrlState.QUEUED, UrlState.HELD, *VISITED)
            state = url.state if keeps_state else self.first_state(url.path, depth_of(distance))
            moved.append(Url(url.id, url.path, self.walk, distance, parent, state))
        self._save(moved, label_of)
        if self._to_replay is not None:
            self._to_replay.extend(url.id for url in moved if url.state is UrlState.QUEUED)
        return [url.id for url in moved if url.state in VISITED]

    def _meet(self, ids: Iterable[int], state: UrlState, parent: int) -> None:
        """Notes URLs that were met but are not to be followed from here."""
        urls = self._urls([url_id for url_id in ids if self._distances[url_id] == _UNREACHED])
        self._save([Url(url.id, url.path, self.walk, None, parent, state) for url in urls if url.walk != self.walk])

    def _urls(self, ids: list[int]) -> list[Url]:
        """The caller has to save those that have no row yet, which are in no walk."""
        unique = dict.fromkeys(ids)
        stored_ids = [url_id for url_id in unique if url_id not in self.new_urls]
        urls = [self.new_urls.pop(url_id) for url_id in unique if url_id in self.new_urls]
        if stored_ids:
            query = f"""SELECT json_group_array(json_array({URL_COLUMNS}))
                FROM json_each(?) j JOIN urls u ON u.id = j.value"""
            (rows,) = self.db.execute(query, (json.dumps(stored_ids),)).fetchone()
            urls += map(url_from, json.loads(rows))
        return urls

    def _save(self, urls: list[Url], label_of: Labeller | None = None) -> None:
        if urls:
            rows = [(*url[:6], label_of and label_of(url.path), self._order_of(url.path)) for url in urls]
            self.db.executemany(_SAVE_URL, rows)
            self.counts.update(url.state for url in urls)

    def _order_of(self, path: str) -> int:
        return 0 if self.is_nearest_first or "?" not in path else 1 + path.count("&")
