"""Once the queue is empty: releases samples of the held URLs, and in the end passes a verdict on the rest."""

from crawler.junk.census import Census
from crawler.junk.exclusions import reached_without, start_ids
from crawler.junk.family import ENOUGH, Family, Step, next_step
from crawler.junk.id_set import IdSet
from crawler.urls.shapes import has_query_or_date
from storage import families, queries
from storage.database import Database
from storage.families import FIRST_TURN
from storage.frontier import Frontier
from storage.records import GONE_STATUSES, MAX_HOPS, Crawl, Outcome, UrlState
from storage.relations import links_in_walk, links_of

_BATCH = 1000
_VERDICTS = {Step.LEAVE: UrlState.FRUITLESS, Step.END: UrlState.SELF_FEEDING}


def linked_from_plain_pages(db: Database, walk: int) -> IdSet:
    """Those without a query or a date."""
    linked = IdSet()
    for path, links in links_in_walk(db, walk):
        if not has_query_or_date(path):
            linked.update(links)
    return linked


class Review:
    def __init__(self, db: Database, crawl: Crawl, census: Census, frontier: Frontier) -> None:
        self._db = db
        self._crawl = crawl
        self._census = census
        self._frontier = frontier

    def release_or_close(self) -> bool:
        """Returns whether the queue has more URLs now."""
        holding = [family for family in self._census if family.waiting]
        for action in (
            self._take_steps,
            self._reopen_for_ignored_canonicals,
            self._reopen_for_ways_to_seeds,
            self._release_plainly_linked,
        ):
            action(holding)
            if self._frontier.counts[UrlState.QUEUED]:
                return True
        for family in holding:
            self._census.changing(family).verdict = _VERDICTS[next_step(family)]
        return False

    def _take_steps(self, holding: list[Family]) -> None:
        for family in holding:
            step = next_step(family)
            if family.waiting_first:
                self._release(family, families.next_held(self._db, family.id, family.waiting, FIRST_TURN))
                family.waiting_first = 0
            if step is Step.RELEASE_ALL:
                self._release_all(family)
            elif step is Step.RELEASE_SOME:
                self._release(family, families.next_held(self._db, family.id, _BATCH), as_samples=False)
            elif step in (Step.SAMPLE, Step.SAMPLE_ANEW):
                self._sample(family, is_anew=step is Step.SAMPLE_ANEW)

    def _sample(self, family: Family, *, is_anew: bool) -> None:
        if is_anew:
            family.sampled_from = family.waiting
            family.samples = []
            family.stale_samples = 0
        self._release(family, families.next_held(self._db, family.id, ENOUGH))

    def _release_all(self, family: Family) -> None:
        self._census.changing(family).is_reopened = False
        while ids := families.next_held(self._db, family.id, _BATCH):
            self._release(family, ids, as_samples=False)

    def _release(self, family: Family, ids: list[int], *, as_samples: bool = True) -> None:
        families.release(self._db, ids, as_samples=as_samples)
        self._frontier.release(ids)
        self._census.changing(family)
        family.waiting -= len(ids)
        family.verdict = None

    def _reopen_for_ignored_canonicals(self, holding: list[Family]) -> None:
        """Such a page is listed after all."""
        for family in holding:
            if family.is_barren and not family.verdict and any(map(self._leads_nowhere, family.samples)):
                family.note_fruit()
                self._release_all(family)

    def _leads_nowhere(self, url_id: int) -> bool:
        page = queries.page_by_id(self._db, url_id)
        if page is None or page.answer.outcome is not Outcome.PAGE:
            return False
        for _ in range(MAX_HOPS):
            if page is None or not isinstance(page.target, int):
                return page is not None and page.answer.status in GONE_STATUSES
            page = queries.page_by_id(self._db, page.target)
        return True

    def _reopen_for_ways_to_seeds(self, holding: list[Family]) -> None:
        """A seed is known before any link to it, so it gives no credit. Those behind the rest would seem orphans."""
        barren = [family for family in holding if family.is_barren and not family.verdict]
        if not barren or not queries.has_seeds(self._db):
            return
        samples = IdSet(sample for family in barren for sample in family.samples)
        reached = reached_without(self._db, start_ids(self._db, self._crawl), samples)
        for family in barren:
            if any(self._leads_beyond(sample, reached) for sample in family.samples):
                family.note_fruit()
                self._release_all(family)

    def _leads_beyond(self, url_id: int, reached: IdSet) -> bool:
        if queries.url_by_id(self._db, url_id).parent not in reached:
            return False
        beyond = [link for link in links_of(self._db, url_id) if link not in reached]
        return UrlState.LISTABLE in queries.states_by_id(self._db, beyond).values()

    def _release_plainly_linked(self, holding: list[Family]) -> None:
        ending = [family for family in holding if next_step(family) is Step.END]
        if all(family.verdict for family in ending):
            return
        linked = linked_from_plain_pages(self._db, self._crawl.walk)
        for family in ending:
            if ids := [url_id for url_id in families.held_ids(self._db, family.id) if url_id in linked]:
                self._release(family, ids)
