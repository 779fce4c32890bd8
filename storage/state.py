"""The one writer's hold on the state file. It alone opens transactions, and changes the crawl's record."""

import json
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

import msgspec

from storage import hints, listings, queries, runs
from storage.audits import AuditedSitemaps, replace_sitemaps
from storage.database import Database
from storage.errors import UnreadableRecord
from storage.records import Crawl, UrlState
from storage.seeds import Seeds, replace_seeds

FORGET_SECONDS = 30 * 86_400

_OUTLAST_A_CRAWL = ("runs", "layouts")  # tables
_IS_AHEAD = "max(checked_at, fetched_at, coalesce(failing_since, 0)) > :now"


class NoSeedLeft(Exception):
    """The sources gave no URL, and none is kept from an earlier reading."""


def load_crawl(db: Database) -> Crawl | None:
    row = db.execute("SELECT record FROM crawl").fetchone()
    try:
        return msgspec.convert(json.loads(row[0]), Crawl) if row else None
    except (ValueError, msgspec.ValidationError) as error:
        raise UnreadableRecord("the crawl's record is unreadable") from error


class State:
    """Its transitions come in the order of a run. No commit is ever put off until the site has answered."""

    def __init__(self, db: Database) -> None:
        self.db = db
        self.stored = load_crawl(db)  # None in a new file

    @property
    def crawl(self) -> Crawl:
        assert self.stored
        return self.stored

    @contextmanager
    def change(self) -> Iterator[None]:
        """Writes that belong together. They wait to be committed with other changes, and an error undoes them all."""
        if not self.db.in_transaction:
            self.db.execute("BEGIN IMMEDIATE")
        try:
            yield
        except BaseException:
            self.db.rollback()
            self.stored = load_crawl(self.db)
            raise

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """A change that is committed at once, with any that came before it."""
        with self.change():
            yield
            self.db.execute("COMMIT")  # a cached statement, as a huge page may have taken all memory for a moment

    def start_over(self, crawl: Crawl | None) -> None:
        """Discards the stored crawl. `crawl` takes its place, so that `resume` works from the first moment."""
        with self.transaction():
            self._erase()
            if crawl:
                self._save(crawl)

    def begin_run(
        self,
        crawl: Crawl,
        seeds: Seeds | None,
        sitemaps: AuditedSitemaps | None,
        *,
        discards: bool,
        repairs_clock: bool,
    ) -> None:
        """Once the site has answered. `seeds` and `sitemaps` replace the stored ones. Raises NoSeedLeft."""
        with self.transaction():
            if discards:
                self._erase()
            self._save(crawl, run=crawl.run + 1)
            if repairs_clock:
                self._repair_clock()
            if seeds and not replace_seeds(self.db, seeds) and seeds.sources:
                raise NoSeedLeft
            if sitemaps:
                replace_sitemaps(self.db, sitemaps)
                self._save(self.crawl, has_unread_sitemap=not sitemaps.is_complete)

    def change_options(self, options: dict[str, Any]) -> None:
        """For a run that has nothing to fetch."""
        self._save(self.crawl.without_counts(), options=options)

    def enter_walk(self, robots: str, google_robots: str | None) -> bool:
        """Within a change. Returns whether a new walk begins, as it does if the robots.txt rules have changed."""
        crawl = self.crawl
        is_new = crawl.needs_new_walk or robots != crawl.robots
        if is_new:
            crawl = replace(crawl, walk=max(int(time.time()), crawl.walk + 1), needs_new_walk=False)
        self._save(crawl.without_counts(), robots=robots, google_robots=google_robots, finished=False)
        return is_new

    def require_new_walk(self, start_paths: list[str] | None = None) -> None:
        """Within the change that calls for one, in case of a crash."""
        self._save(self.crawl, needs_new_walk=True, start_paths=start_paths or self.crawl.start_paths)

    def become_whole(self) -> None:
        """A partial crawl has checked every page, so a new walk can tell which are still linked."""
        self._save(self.crawl, is_partial=False, needs_new_walk=True)

    def become_partial(self) -> None:
        """The budget has ended before the walk."""
        self._save(self.crawl, is_partial=True)

    def finish_crawl(self, now: str, *, with_its_walk: bool) -> None:
        with self.transaction():
            self._save(self.crawl.as_finished(with_its_walk=with_its_walk), ended_at=now)
            if not self.crawl.is_partial:
                self._forget(min(self.crawl.walk, int(time.time()) - FORGET_SECONDS))

    def note_counts(self, listed: int, most_inbound: int, *, of_the_crawl: bool = True) -> None:
        """A run's own counts hold even if the guard refuses. Those of `finalize`, with its other flags, do not."""
        if of_the_crawl:
            self._save(self.crawl, listed=listed, most_inbound=most_inbound)
        runs.save_counts(self.db, listed, queries.count_states(self.db, self.crawl.walk)[UrlState.FAILED])

    def note_publication(self, published: Crawl, priorities: bytes, unconfirmed: Iterable[int]) -> None:
        """`priorities` has a byte for each id: its priority in tenths, or 0 if it is not listed."""
        with self.transaction():
            if published.published_root != self.crawl.published_root:
                self.db.execute("DELETE FROM listings")
            listings.record_publication(self.db, published.first_run, priorities)
            hints.note_published(self.db, published.first_run, unconfirmed)
            self._save(published)

    def option_sets(self) -> dict[int, dict[str, Any]]:
        return {set_id: json.loads(options) for set_id, options in self.db.execute("SELECT * FROM option_sets")}

    def add_option_set(self, options: Mapping[str, Any]) -> int:
        set_id = self.db.execute("INSERT INTO option_sets (options) VALUES (?)", (json.dumps(options),)).lastrowid
        assert set_id
        return set_id

    def _save(self, crawl: Crawl, **changes: Any) -> None:
        self.stored = replace(crawl, **changes)
        self.db.execute("REPLACE INTO crawl VALUES (1, ?)", (json.dumps(asdict(self.stored)),))

    def _erase(self) -> None:
        tables = self.db.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
        for (table,) in tables.fetchall():
            if table not in _OUTLAST_A_CRAWL:
                self.db.execute(f"DELETE FROM {table}")
        self.db.execute("UPDATE layouts SET record = json_remove(record, '$.cut')")
        self.stored = None

    def _repair_clock(self) -> None:
        """What a wrong clock put in the future cannot have happened later than now, and is fetched in full again."""
        now = int(time.time())
        rows = self.db.execute(f"SELECT id FROM pages WHERE {_IS_AHEAD}", {"now": now}).fetchall()
        hints.add(self.db, (url_id for (url_id,) in rows), hints.HintKind(hints.Clue.UNPUBLISHED))
        self.db.execute(
            f"""UPDATE pages SET checked_at = :now, fetched_at = 0, changed_at = :now,
                outcome_changed_at = min(outcome_changed_at, :now), failing_since = min(failing_since, :now)
            WHERE {_IS_AHEAD}""",
            {"now": now},
        )
        runs.repair_clock(self.db, now)
        if (ahead := self.crawl.walk - now) > 0:  # or no URL would be forgotten until then
            for table in ("urls", "pages"):
                self.db.execute(f"UPDATE {table} SET walk = walk - ?", (ahead,))
            self._save(self.crawl, walk=now, last_finished_walk=self.crawl.last_finished_walk - ahead)

    def _forget(self, before_walk: int) -> None:
        """Drops the URLs that no walk has met since `before_walk`, unless the published sitemap still holds them.

        No stored link is left dangling: a walk that visits a page meets all its links too.
        """
        self.db.execute("DELETE FROM pages WHERE walk < ?", (before_walk,))
        for table in ("pending_changes", "unproven", "marks", "hints"):
            self.db.execute(f"DELETE FROM {table} WHERE id NOT IN (SELECT id FROM pages)")
        self.db.execute(
            "DELETE FROM listings WHERE revision IS NULL AND (SELECT walk FROM urls WHERE id = listings.id) < ?",
            (before_walk,),
        )
        self.db.execute("DELETE FROM urls WHERE walk < ? AND id NOT IN (SELECT id FROM listings)", (before_walk,))
        self.db.execute("DELETE FROM cards WHERE id NOT IN (SELECT id FROM urls)")
