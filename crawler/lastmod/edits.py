"""Once a crawl has ended, counts the blocks of its pending changes over all pages, and settles each change."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator

from crawler.dates import DAY
from crawler.lastmod.judge import LEAST_FOR_COUNTER, Judge, Sieve, shape_of_count
from crawler.lastmod.kinds import CheckedPages
from storage import changes, hints
from storage.changes import CheckedPage, Peers, SeenAs, Vote
from storage.database import Database
from storage.hints import Clue, HintKind
from storage.records import Crawl
from storage.rows import save_page

_TEMPLATE_SECONDS = 90 * DAY
_LEAST_FOR_A_NOTICE = 5  # pages; fewer may be copies of one page, that were read at different times
_MAX_SEARCHES = 100  # for pages that share a count; with more changes, a counter shows among those


def settle_changes(db: Database, crawl: Crawl, is_listed: Callable[[int], bool]) -> None:
    now = int(time.time())
    for ids in changes.ready_and_alike(db, crawl.first_run, _LEAST_FOR_A_NOTICE):
        for url_id in _showing_a_notice(db, ids):
            changes.save_pending(db, url_id, None)  # it keeps its old snapshot, so its return is no edit either
    checked = CheckedPages(db, crawl, is_listed)
    with changes.counting(db, _votes(checked)):
        if not crawl.is_partial:  # or else some page may have yet to meet an old change
            changes.forget_template(db, now - _TEMPLATE_SECONDS)
        changes.note_template(db, checked.least_for_template, checked.least_if_all, checked.total, crawl.first_run, now)
        counters = set(map(shape_of_count, changes.quotes_of_counters(db, LEAST_FOR_COUNTER)))
        changes.note_counters(db, counters, crawl.first_run, now)
        judge = Judge(db, checked)
        waiting = _SiblingSearch(db, checked, judge).undecided() if crawl.is_partial else set()
        for changed, stored in checked.changed_with_pages():
            if changed.page.url_id not in waiting:
                save_page(db, changed.page.url_id, judge.settled(changed, stored))
        changes.clear_settled(db, crawl.first_run, but_for=waiting)


def _showing_a_notice(db: Database, ids: list[int]) -> list[int]:
    """Pages that have each lost something else, and now are the same, show a notice such as a maintenance page."""
    losses_by_content: dict[int, dict[int, int]] = defaultdict(dict)  # as hashes, by each page's id
    for url_id in ids:
        change = changes.pending_at(db, url_id)
        if change and not change.certain_because:
            own, listed, _ = change.differences
            content = hash((change.snapshot.own.packed, change.snapshot.listed.packed))
            losses_by_content[content][url_id] = hash((own.went, listed.went))
    notices = (losses for losses in losses_by_content.values() if len(set(losses.values())) >= _LEAST_FOR_A_NOTICE)
    return [url_id for losses in notices for url_id in losses]


def _votes(checked: CheckedPages) -> Iterator[Vote]:
    """What each page says of the hashes that could excuse a change."""
    sieve = Sieve(block for changed in checked.changed() for block in changed.change.differences.came_and_went)
    for page, peers, change in checked.changed():
        own, listed, _ = differences = change.differences
        if checked.is_listed(page.url_id):
            counts = (count for difference in differences.counted for count in difference.earlier_counts.items())
            yield from (Vote(block, SeenAs.COUNTER, quote=quote) for block, quote in counts)
        if not checked.counts(page):
            continue
        common = {block for block in differences.came_and_went if sieve.may_have(block, checked.least_counted)}
        common.update(own.recounted, listed.recounted)
        quotes = {block.hash: block.quote for block in own.came}
        yield from (Vote(block, SeenAs.OWN, peers, quotes.get(block)) for block in common & {*own.came_and_went})
        yield from (Vote(block, SeenAs.ANYWHERE, peers) for block in common)
        yield from (Vote(block, SeenAs.OWN_NOISE) for block in filter(sieve.may_have, own.noise))
        yield from (Vote(block, SeenAs.LISTED_NOISE) for block in filter(sieve.may_have, listed.noise))
        yield from (Vote(shape, SeenAs.STAMP) for shape in {*own.stamps, *listed.stamps})
        yield from (Vote(shape, SeenAs.CLOCK, peers) for shape in {*own.clocks, *listed.clocks})


class _SiblingSearch:
    """Hints the pages that could show whether a change, which a partial crawl saw on few pages, is an edit."""

    def __init__(self, db: Database, checked: CheckedPages, judge: Judge) -> None:
        self._db = db
        self._checked = checked
        self._judge = judge
        self._are_checks_due = hints.has_any(db, Clue.SIBLING)
        self._has_siblings: dict[Peers, bool] = {}
        self._searches_left = _MAX_SEARCHES

    def undecided(self) -> set[int]:
        """The pages whose change may be a counter's or the template's, as too few were checked.

        A page that waits for the template is checked again too, as that may change once more meanwhile.
        """
        waiting = set()
        open_blocks: set[int] = set()
        for changed, stored in self._checked.changed_with_pages():
            page, peers, change = changed
            blocks = self._judge.evidence_in(changed, stored) if self._checked.is_listed(page.url_id) else set()
            if not blocks:
                continue
            own = change.differences.own
            if own.earlier_counts and blocks.issubset(own.recounted):
                if self._waits_for_a_counter(page, next(iter(own.earlier_counts))):
                    waiting.add(page.url_id)
            elif not self._checked.is_of_this_crawl(page):
                waiting.add(page.url_id)
                self._hint([page.url_id])
            is_open = self._checked.is_of_this_crawl(page) and (page.awaits_siblings or not page.was_hinted)
            if is_open and not self._judge.has_decided(blocks, peers) and self._waits_for_the_template(page, peers):
                open_blocks |= blocks
        for changed, stored in self._checked.changed_with_pages() if open_blocks else ():
            if set() < self._judge.evidence_in(changed, stored) <= open_blocks and changed.page.url_id not in waiting:
                waiting.add(changed.page.url_id)
                self._hint([changed.page.url_id])
        return waiting

    def _waits_for_the_template(self, page: CheckedPage, peers: Peers) -> bool:
        if peers not in self._has_siblings:
            siblings = self._checked.unchecked_siblings(page)[: max(self._checked.least_if_all, peers.size)]
            self._has_siblings[peers] = bool(siblings)
            self._hint(siblings)
        return self._has_siblings[peers]

    def _waits_for_a_counter(self, page: CheckedPage, earlier_count: int) -> bool:
        """If the count has moved on the other pages that had it too, it is a counter."""
        if page.awaits_siblings:
            return self._are_checks_due
        self._searches_left -= 1
        sharing = self._checked.unchecked_siblings(page, having=earlier_count) if self._searches_left >= 0 else []
        if len(sharing) + 1 < LEAST_FOR_COUNTER:
            return False
        self._hint(sharing[:LEAST_FOR_COUNTER])
        return True

    def _hint(self, ids: list[int]) -> None:
        hints.add(self._db, ids, HintKind(Clue.SIBLING))
