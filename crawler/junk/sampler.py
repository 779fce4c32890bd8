"""Follows a walk: holds back the URLs that barren kinds of step lead to, samples them, and learns from each answer."""

import math
from collections import Counter
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple
from zlib import crc32

from crawler.config.options import Options
from crawler.junk.steps import Kind, Result, load_kinds, step_to
from crawler.junk.yields import YieldJudge
from crawler.sets import HashSet, IdSet
from crawler.urls.forms import Shapes
from crawler.urls.scope import Scope
from storage import kinds, listings, queries, relations
from storage.database import Database
from storage.frontier import Frontier
from storage.kinds import Clues, Held, Unproven
from storage.packing import followed_ids
from storage.records import GONE_STATUSES, Page, Url, UrlState, hops_of
from storage.state import State

MAX_KINDS = 20_000  # the URLs of any further kind are simply fetched

_RELEASED_AT_ONCE = 200


class _Rank(IntEnum):
    """Which of a kind's held URLs are sampled first."""

    NEW = 0 << 32  # this run has met it first
    UNFETCHED = 1 << 32
    BARREN = 2 << 32
    SETTLED = 3 << 32  # it waits even if its kind is open


class Claimed(NamedTuple):
    url: Url
    previous: Page | None
    may_wait: bool  # it takes a request, and this walk has not visited it
    is_due: bool = False  # its last answer is nearly a month old
    is_in_doubt: bool = False  # that answer is a recent change, which may be a bad night's


def begin_walk(db: Database) -> None:
    known = load_kinds(db)
    kinds.begin_walk(db, [kind.for_next_walk().as_row() for kind in known if len(known) < MAX_KINDS])


class Sampler:
    """Its caller owns the transaction, and calls `save` before each commit."""

    def __init__(self, state: State, options: Options, scope: Scope, frontier: Frontier) -> None:
        self._db = state.db
        self._crawl = state.crawl
        self._scope = scope
        self._frontier = frontier
        self._kinds = {kind.id: kind for kind in load_kinds(self._db)}
        self._by_step = {kind.step: kind for kind in self._kinds.values()}
        self._unsaved: set[int] = set()
        self._shapes = Shapes()
        self._last_shaped = 0
        self._last_old_id = queries.last_id(self._db)
        self._labels = HashSet()
        self._labels.add_new(kinds.labels_seen(self._db, self._crawl.walk) if self._crawl.is_partial else ())
        self._routes: dict[int, tuple[str, Kind | None]] = {}  # the source and the kind of each URL under way
        self._under_way: Counter[int] = Counter()  # by kind
        self._unproven = IdSet(kinds.unproven_ids(self._db))
        self._barren = IdSet(kinds.unproven_ids(self._db, only_barren=True))
        self._searched = IdSet()  # for other links to held URLs
        self.judge = YieldJudge(state, options, self._unproven)

    def hold_doubtful(self, claimed: Sequence[Claimed]) -> set[int]:
        """Returns the ids of those that are to wait."""
        clues = kinds.clues_about(self._db, [one.url.id for one in claimed]) if claimed else {}
        held = [row for one in claimed if (row := self._place(one, clues[one.url.id]))]
        if held:
            kinds.save_held(self._db, held)
            self._frontier.hold([row.id for row in held])
        return {row.id for row in held}

    def note_answer(self, url: Url, page: Page, previous: Page | None) -> None:
        source, kind = self._routes.pop(url.id, ("/", None))
        if kind:
            self._under_way[kind.id] -= 1
        is_broken_link = page.answer.status in GONE_STATUSES and not (kind and kind.step.is_made_by_a_template)
        if page.failure or is_broken_link:
            return  # neither a temporary failure nor a broken link says anything of the URLs like it
        if not self._has_served(url, previous):
            result = self.judge.judge(url, page, previous, source, kind.step if kind else None)
            self._note_result(url, result, source, kind)
        elif self.judge.novelty.is_indexable(page):
            self._credit(url.parent)
        elif url.id not in self._unproven:
            self._note_unproven(Unproven(url.id, None, is_barren=False))
        self.judge.remember(url, page)

    def release_or_close(self) -> bool:
        """Refills the empty queue with held URLs, and returns whether it could. If not, the kinds get verdicts."""
        if not any(kind.waiting for kind in self._kinds.values()):
            return False
        for release in (self.release_samples, self._release_by_other_links, self._release_needed):
            release()
            if self._frontier.counts[UrlState.QUEUED]:
                return True
        self.give_verdicts()
        return False

    def give_verdicts(self) -> None:
        """Gives a reason to the URLs of each kind that will release no more of them, unless one yields."""
        for kind in self._kinds.values():
            if kind.waiting and (kind.is_closed or not self._unsettled(kind)):
                self._changing(kind).verdict = UrlState.SELF_FEEDING if kind.is_self_feeding else UrlState.FRUITLESS

    def release_samples(self) -> None:
        """Releases what the open kinds still hold, and the samples that are due of the others."""
        for kind in [kind for kind in self._kinds.values() if kind.waiting]:
            latest = queries.page_by_id(self._db, kind.latest) if kind.latest in self._barren else None
            if latest and latest.target and self.judge.novelty.is_indexable(latest) and kind.copies < kind.barren:
                self._credit(kind.latest)  # its canonical has turned out to lead nowhere
            elif not kind.is_closed and (ids := self._unsettled(kind)):
                self._release(kind, ids)
            elif kind.samples_due > 0:
                ids = kinds.next_held(self._db, kind.id, kind.samples_due)
                kind.samples += len(ids)
                self._release(kind, ids, as_samples=True)

    def release_as_samples(self, ids: list[int]) -> None:
        for held, _ in kinds.held_among(self._db, ids):
            self._release(self._kinds[held.kind], [held.id], as_samples=True)

    def share_to_fetch(self) -> float:
        """An estimate of how much of the queue will be fetched. A query counts only once its kind has yielded."""
        sample = self._frontier.some_queued()
        doubtful = [url for url, previous in sample if url.parent and not self._has_served(url, previous)]
        clues = kinds.clues_about(self._db, [url.id for url in doubtful])
        junk = 0
        for url in doubtful:
            kind = self._kind_for(url, clues[url.id])
            if kind and (kind.is_closed or url.id in self._barren or ("?" in url.path and not kind.yields)):
                junk += 1
        return 1 - junk / len(sample) if sample else 1

    def save(self) -> None:
        kinds.save(self._db, [self._kinds[kind_id].as_row() for kind_id in self._unsaved])
        self._unsaved.clear()

    def _has_served(self, url: Url, previous: Page | None) -> bool:
        """Whether the URL is known as a page, or as the way to one."""
        return previous is not None and previous.has_worked and url.id not in self._barren

    def _place(self, claimed: Claimed, clues: Clues) -> Held | None:
        url = claimed.url
        has_new_label = clues.label is None or self._labels.add_new([clues.label])
        if clues.source is None or self._has_served(url, claimed.previous):
            return None
        kind = self._kind_for(url, clues)
        if kind and claimed.may_wait and not clues.is_sample and self._has_to_wait(claimed, clues, kind, has_new_label):
            self._changing(kind).waiting += 1
            kind.verdict = None
            return Held(url.id, kind.id, self._rank_of(claimed, kind) + crc32(url.path.encode(), self._crawl.first_run))
        self._routes[url.id] = clues.source, kind
        if kind:
            self._under_way[kind.id] += 1
        return None

    def _has_to_wait(self, claimed: Claimed, clues: Clues, kind: Kind, has_new_label: bool) -> bool:
        """A URL that was lately listed never waits, nor does one whose answer is a month old."""
        if clues.is_published or (clues.was_published and claimed.is_in_doubt):
            return False
        if claimed.is_due and (kind.step.is_from_ordinary_page or not kind.is_closed):
            return False
        if self._rank_of(claimed, kind) is _Rank.SETTLED and not kind.has_yielded:
            return True
        return not has_new_label and not kind.has_room(self._under_way[kind.id])

    def _rank_of(self, claimed: Claimed, kind: Kind) -> _Rank:
        """An earlier answer is settled only where two in three are barren, as an empty category may fill."""
        if claimed.previous is None:
            return _Rank.NEW if claimed.url.id > self._last_old_id else _Rank.UNFETCHED
        may_be_a_bad_nights = 0 < self._crawl.published_run < claimed.previous.check.run
        if may_be_a_bad_nights or kind.step.is_dated or 2 * kind.yields > kind.misses:
            return _Rank.BARREN
        is_a_copy = self.judge.novelty.is_indexable(claimed.previous)
        is_a_dead_end = kind.step.is_made_by_a_template and not followed_ids(claimed.previous)  # it moves no priority
        return _Rank.SETTLED if claimed.url.id in self._barren and (is_a_copy or is_a_dead_end) else _Rank.BARREN

    def _kind_for(self, url: Url, clues: Clues) -> Kind | None:
        """None for a URL that is always fetched, as the target of a redirect or a canonical is."""
        if clues.source is None or hops_of(url.distance or 0) or self._scope.is_kept(url.path):
            return None
        return self._kinds.get(clues.held_by or 0) or self._kind_of(url, clues.source, url.parent)

    def _kind_of(self, url: Url, source: str, source_id: int | None) -> Kind | None:
        if url.id > self._last_shaped:
            for url_id, path in queries.paths_after(self._db, self._last_shaped):
                self._shapes.add(path)
                self._last_shaped = url_id
        step = step_to(url.path, source, self._shapes, is_from_ordinary_page=source_id not in self._unproven)
        if step not in self._by_step and len(self._kinds) < MAX_KINDS:
            kind = Kind(len(self._kinds) + 1, step)
            self._by_step[step] = self._kinds[kind.id] = self._changing(kind)
        return self._by_step.get(step)

    def _changing(self, kind: Kind) -> Kind:
        self._unsaved.add(kind.id)
        return kind

    def _note_result(self, url: Url, result: Result, source: str, kind: Kind | None) -> None:
        is_known = url.id in self._barren
        has_yielded = result in (Result.PAGE, Result.WAY)
        if result is not Result.PAGE:
            self._note_unproven(Unproven(url.id, kind.id if kind else None, is_barren=not has_yielded))
        elif url.id in self._unproven:
            kinds.forget_unproven(self._db, url.id)
            self._unproven.discard(url.id)
        if has_yielded:
            self._barren.discard(url.id)
            self._note_yield(kind, result)
            self._credit(url.parent, result)
        elif kind and (kind.step.is_dated or kind.has_yielded or not is_known):  # or an open kind would close in time
            self._changing(kind).note_barren(result, source)
            kind.latest = url.id

    def _note_unproven(self, row: Unproven) -> None:
        kinds.save_unproven(self._db, row)
        self._unproven.add(row.id)
        if row.is_barren:
            self._barren.add(row.id)

    def _credit(self, url_id: int | None, result: Result = Result.PAGE) -> None:
        """The barren pages on the way to a page that has yielded have yielded too. The whole way counts as one page."""
        while url_id and url_id in self._barren:
            self._barren.discard(url_id)
            kinds.set_barren(self._db, [url_id], is_barren=False)
            self._note_yield(self._kinds.get(kinds.kind_of(self._db, url_id) or 0), result)
            result = Result.WAY
            url_id = queries.url_by_id(self._db, url_id).parent

    def _note_yield(self, kind: Kind | None, result: Result) -> None:
        if kind:
            self._changing(kind).note_yield(result)
            if kind.waiting:
                self._release(kind, kinds.next_held(self._db, kind.id, _RELEASED_AT_ONCE))

    def _release(self, kind: Kind, ids: list[int], *, into: Kind | None = None, as_samples: bool = False) -> None:
        kinds.save_held(self._db, [Held(url_id, (into or kind).id, None, as_samples) for url_id in ids])
        self._frontier.release(ids)
        self._changing(kind).waiting -= len(ids)
        kind.verdict = None

    def _unsettled(self, kind: Kind) -> list[int]:
        return kinds.next_held(self._db, kind.id, _RELEASED_AT_ONCE, math.inf if kind.has_yielded else _Rank.SETTLED)

    def _release_by_other_links(self) -> None:
        """A URL is held for the nearest link to it, but a step of an open kind may lead to it too."""
        waiting = IdSet(kinds.held_ids(self._db))
        for url_id, source, links in kinds.links_of_fruitful_pages(self._db, self._crawl.walk):
            if url_id in self._searched:
                continue
            self._searched.add(url_id)
            ids = [link for link in links if link in waiting]
            for held, url in kinds.held_among(self._db, ids) if ids else ():
                if url.parent != url_id and url.id not in self._barren:
                    kind = self._kind_of(url, source, url_id)
                    if kind and not kind.is_closed:
                        self._release(self._kinds[held.kind], [url.id], into=kind)

    def _release_needed(self) -> None:
        """The URLs that have taken a page's place, and those behind which a published page may have moved."""
        needed = list(kinds.held_in_place_of_pages(self._db, self._crawl.walk))
        needed += relations.held_like_lost_pages(self._db, self._crawl.walk)
        if lost := IdSet(listings.unreached_ids(self._db, self._crawl.walk)):
            known = queries.with_pages(self._db, filter(self._barren.__contains__, kinds.held_ids(self._db)))
            needed += [url.id for url, page in known if any(link in lost for link in followed_ids(page))]
        self.release_as_samples(needed)
