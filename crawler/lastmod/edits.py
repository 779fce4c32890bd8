"""Once a crawl has ended, tells the edits among its pending changes from the template and from noise."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from typing import NamedTuple
from zlib import crc32

from crawler.content.counts import is_a_price
from crawler.lastmod.kinds import CheckedPages
from crawler.lastmod.siblings import LEAST_FOR_COUNTER, LEAST_WITHOUT, SiblingSearch
from storage import changes, queries
from storage.changes import CheckedPage, Kind, Peers, Sighting, TemplateChange
from storage.database import Database
from storage.lastmod import Difference, Differences, NewBlock, PendingChange
from storage.records import Crawl, Page
from storage.rows import save_page

_COUNTERS = 1 << 24
_MOST = 255
TEMPLATE_SECONDS = 90 * 86_400
_CACHED_LOOKUPS = 50_000
_NEARLY_ALL = 0.9
_ROTATING_SHARE = 2 / 3

_Ready = Iterable[tuple[CheckedPage, PendingChange]]


class _Changed(NamedTuple):
    url_id: int
    page: Page
    peers: Peers
    change: PendingChange
    checked: CheckedPage


class _Sieve:
    """Rough counts of hashes in fixed memory. They spare the database the millions of blocks that one page has."""

    def __init__(self, hashes: Iterable[int]) -> None:
        counters = bytearray(_COUNTERS)
        for block in hashes:
            place = block % _COUNTERS
            if counters[place] < _MOST:
                counters[place] += 1
        self._counters = counters

    def may_have(self, block: int, times: int = 1) -> bool:
        """The answer can be wrongly true, but never wrongly false."""
        return self._counters[block % _COUNTERS] >= times


class Excuses(NamedTuple):
    """What the whole site says of the blocks of one kind on one page."""

    is_template: Callable[[int], bool]
    is_noise: Callable[[int], bool]
    is_stamp: Callable[[int], bool]
    may_have_missed_versions: bool = False  # of the template, so that no other page has lost the same


class Edit(NamedTuple):
    came: list[NewBlock]
    lost: list[int]  # the blocks that went, unless noise may have taken the place of them all


def edit_in(difference: Difference, excuses: Excuses) -> Edit:
    """Each noisy block that came has taken the place of one that went, which may not be known as noise itself."""

    def is_noisy(block: NewBlock) -> bool:
        return excuses.is_noise(block.hash) or (block.shape is not None and excuses.is_stamp(block.shape))

    noisy_came = [block for block in difference.came if is_noisy(block)]
    steady_came = [block for block in difference.came if not is_noisy(block)]
    steady_went = [block for block in difference.went if not excuses.is_noise(block)]
    came = [block for block in steady_came if not excuses.is_template(block.hash)]
    lost = [block for block in steady_went if not excuses.is_template(block)]
    noise_went = len(difference.went) - len(steady_went)
    # A clock shows the same on many pages, and then last night's passes for the template.
    shared_clocks = sum(block.shape in difference.clocks and excuses.is_template(block.hash) for block in noisy_came)
    clocks_went = min(shared_clocks, len(steady_went) - len(lost))
    replaced = difference.replaced_by_noise + len(noisy_came) - noise_went - clocks_went
    if excuses.may_have_missed_versions:
        replaced += max(0, (len(steady_came) - len(came)) - (len(steady_went) - len(lost)))
    return Edit(came, lost if len(lost) > max(0, replaced) else [])


def settle_changes(db: Database, crawl: Crawl, is_listed: Callable[[int], bool]) -> None:
    now = int(time.time())
    checked = CheckedPages(db, crawl, is_listed)
    ready = partial(changes.ready_to_settle, db, crawl.first_run)
    changed = _Sieve(block for _, change in ready() for block in _blocks(change.differences))
    with changes.counting(db, _all_sightings(ready, checked, changed)):
        if not crawl.is_partial:  # or else some page may have yet to meet an old change
            changes.forget_template(db, now - TEMPLATE_SECONDS)
        changes.note_template(db, checked.least_for_template, checked.least_if_all, checked.total, crawl.first_run, now)
        counters = set(map(_shape_of_count, changes.quotes_on(db, Kind.COUNTER, LEAST_FOR_COUNTER)))
        changes.note_counters(db, counters, crawl.first_run, now)
        judge = _Judge(db, crawl, checked.least_for_template)
        judge.find_rotating_text(
            (checked.peers_of(page), change.differences) for page, change in ready() if checked.counts(page)
        )
        read = partial(_changed_pages, db, ready, checked)
        waiting = _undecided(db, read, checked, judge) if crawl.is_partial else set()
        for url_id, page, peers, change, _ in read():
            if url_id not in waiting:
                save_page(db, url_id, judge.settled(page, peers, change))
        changes.clear_settled(db, crawl.first_run, but_for=waiting)


def _all_sightings(ready: Callable[[], _Ready], checked: CheckedPages, changed: _Sieve) -> Iterator[Sighting]:
    for page, change in ready():
        if checked.counts(page):
            yield from _sightings(checked.peers_of(page), change.differences, changed, checked.least_counted)
        if checked.is_listed(page.url_id):
            for difference in change.differences.counted:
                yield from (
                    Sighting(earlier, Kind.COUNTER, quote=quote) for earlier, quote in _earlier_counts(difference)
                )


def _changed_pages(db: Database, ready: Callable[[], _Ready], checked: CheckedPages) -> Iterator[_Changed]:
    for pending, change in ready():
        if page := queries.page_by_id(db, pending.url_id):
            yield _Changed(pending.url_id, page, checked.peers_of(pending), change, pending)


def _undecided(
    db: Database, read: Callable[[], Iterable[_Changed]], checked: CheckedPages, judge: "_Judge"
) -> set[int]:
    """The pages whose change may be a counter's or the template's, as too few were checked. This hints more.

    A page that waits for the template is checked again too, as that may change once more meanwhile.
    """
    search = SiblingSearch(db, checked)
    waiting = set()
    open_blocks: set[int] = set()
    for url_id, page, peers, change, pending in read():
        blocks = judge.evidence_in(page, peers, change) if checked.is_listed(url_id) else frozenset()
        earlier_count = next((block for block, _ in _earlier_counts(change.differences.own)), None)
        if blocks and earlier_count is not None and blocks.issubset(change.differences.own.recounted):
            waiting |= {url_id} if search.for_a_counter(pending, earlier_count) else set()
        elif blocks and not checked.is_of_this_crawl(pending):
            waiting.add(url_id)
            search.hint([url_id])
        is_open = (checked.counts(pending) or pending.awaits_siblings) and checked.is_of_this_crawl(pending)
        if blocks and is_open and not judge.has_decided(blocks, peers) and search.for_the_template(pending):
            open_blocks |= blocks
    for url_id, page, peers, change, _ in read() if open_blocks else ():
        if set() < judge.evidence_in(page, peers, change) <= open_blocks and url_id not in waiting:
            waiting.add(url_id)
            search.hint([url_id])
    return waiting


def _blocks(differences: Differences) -> set[int]:
    return {*differences.own.came_and_went, *differences.listed.came_and_went}


def _earlier_counts(difference: Difference) -> Iterator[tuple[int, str | None]]:
    """Each block whose count has moved, with the words of the block that took its place."""
    quotes = {block.hash: block.quote for block in difference.came}
    quote = None
    for block in difference.recounted:
        if block in quotes:
            quote = quotes[block]
        else:
            yield block, quote


def _shape_of_count(quote: str | None) -> int:
    return crc32("".join(filter(str.isalpha, quote or "")).encode())


def _sightings(peers: Peers, differences: Differences, changed: _Sieve, least: int) -> Iterator[Sighting]:
    """What one page says of the hashes that could excuse a change."""
    own, listed, _ = differences
    common = {block for block in _blocks(differences) if changed.may_have(block, least)}
    common.update(own.recounted, listed.recounted)
    quotes = {block.hash: block.quote for block in own.came}
    yield from (Sighting(block, Kind.OWN, peers, quotes.get(block)) for block in common.intersection(own.came_and_went))
    yield from (Sighting(block, Kind.ANYWHERE, peers) for block in common)
    yield from (Sighting(block, Kind.OWN_NOISE) for block in filter(changed.may_have, own.noise))
    yield from (Sighting(block, Kind.LISTED_NOISE) for block in filter(changed.may_have, listed.noise))
    yield from (Sighting(shape, Kind.STAMP) for shape in {*own.stamps, *listed.stamps})
    yield from (Sighting(shape, Kind.CLOCK, peers) for shape in {*own.clocks, *listed.clocks})


class _Judge:
    def __init__(self, db: Database, crawl: Crawl, least_for_template: int) -> None:
        self._crawl = crawl.first_run
        self._is_partial = crawl.is_partial
        self._least = least_for_template
        self._notable = _Sieve(changes.notable_hashes(db))
        self._stamps = changes.site_stamps(db)
        self._template_change = lru_cache(_CACHED_LOOKUPS)(partial(changes.template_change, db))
        self._count_of = lru_cache(_CACHED_LOOKUPS)(partial(changes.count_of, db))
        self._with_rotating_text: set[Peers] = set()

    def find_rotating_text(self, changed_pages: Iterable[tuple[Peers, Differences]]) -> None:
        """A banner's texts each come on many pages, and only together on most of a kind."""
        reached = Counter(peers for peers, found in changed_pages if self._may_rotate(found.own, peers))
        self._with_rotating_text = {peers for peers, pages in reached.items() if pages >= _ROTATING_SHARE * peers.size}

    def _may_rotate(self, own: Difference, peers: Peers) -> bool:
        texts = {block.hash for block in own.came}.difference(own.recounted, _prices_in(own))
        counts = (self._count_of(block, Kind.OWN, peers) for block in filter(self._notable.may_have, texts))
        return any(self._least <= pages < _NEARLY_ALL * peers.size for pages in counts)

    def is_rare(self, block: int, peers: Peers) -> bool:
        """Whether enough checked pages of the kind lack the change to show that it is not their template's."""
        having = self._count_of(block, Kind.ANYWHERE, peers)
        return peers.size - having >= max(LEAST_WITHOUT, having)

    def has_decided(self, blocks: Iterable[int], peers: Peers) -> bool:
        return peers.size >= 2 * self._least or any(self.is_rare(block, peers) for block in blocks)

    def evidence_in(self, page: Page, peers: Peers, change: PendingChange) -> frozenset[int]:
        """The blocks that came and make it an edit, or else those that went. None, if it is an edit anyway."""
        edits, _ = self._edits(page, peers, change)
        came = frozenset(block.hash for edit in edits for block in edit.came)
        return (
            frozenset() if change.certain_because else came or frozenset(block for edit in edits for block in edit.lost)
        )

    def settled(self, page: Page, peers: Peers, change: PendingChange) -> Page:
        edits, template_block = self._edits(page, peers, change)
        evidence = _evidence(edits) or change.certain_because
        lastmod = change.if_changed._replace(evidence=evidence) if evidence else change.if_unchanged
        return page._replace(lastmod=lastmod, snapshot=change.snapshot._replace(template_block=template_block))

    def _edits(self, page: Page, peers: Peers, change: PendingChange) -> tuple[list[Edit], int | None]:
        """With a block that is the template's. A page's own text is not that just because many lists quote it."""
        since = page.snapshot.crawl if page.snapshot else 0
        own, listed, lists_count = change.differences
        own_excuses = self._excuses(own, Kind.OWN, Kind.OWN_NOISE, peers, since)
        edits = [edit_in(own, own_excuses)]
        if lists_count:
            edits.append(edit_in(listed, self._excuses(listed, Kind.ANYWHERE, Kind.LISTED_NOISE, peers, since)))
        return edits, next(filter(own_excuses.is_template, own.came_and_went), None)

    def _excuses(self, difference: Difference, kind: Kind, noise_kind: Kind, peers: Peers, since: int) -> Excuses:
        prices = _prices_in(difference)
        counters = self._known_counters(difference)

        def is_template(block: int) -> bool:
            if not self._notable.may_have(block):
                return block in counters
            change = self._template_change(block, kind)
            if change and self._is_known_since(change, since):
                return True  # a page may meet it late: it was skipped or failing, or was read just before the change
            if block in prices:
                return False
            if block in counters or (
                block in difference.recounted and self._count_of(block, kind) >= LEAST_FOR_COUNTER
            ):
                return True
            if peers in self._with_rotating_text:
                return self._count_of(block, kind) >= self._least
            if change is None or change.crawl != self._crawl:
                return False
            if self._is_partial:  # a kind may have too few checked pages to speak against it
                return not self.is_rare(block, peers)
            return self._count_of(block, kind, peers) * 2 > peers.size

        def is_noise(block: int) -> bool:
            return self._notable.may_have(block) and self._count_of(block, noise_kind) > 0

        return Excuses(is_template, is_noise, self._is_stamp, self._is_partial)

    def _is_known_since(self, change: TemplateChange, since: int) -> bool:
        is_settled = change.is_site_wide or change.crawl < self._crawl
        return (change.crawl if is_settled else change.earlier_crawl) >= since

    def _known_counters(self, difference: Difference) -> tuple[int, ...]:
        """A sample seldom has three pages that share a counter, so it goes by the counters of earlier crawls."""
        shapes = (_shape_of_count(quote) for _, quote in _earlier_counts(difference))
        are_known = self._is_partial and all(self._template_change(shape, Kind.COUNTER) for shape in shapes)
        return difference.recounted if are_known else ()

    def _is_stamp(self, shape: int) -> bool:
        if not self._notable.may_have(shape):
            return False
        # Real times of day can be the present by chance, but not on most pages of a kind.
        clock = self._template_change(shape, Kind.CLOCK)
        return shape in self._stamps or (clock is not None and clock.crawl == self._crawl)


def _prices_in(difference: Difference) -> set[int]:
    return {block.hash for block in difference.came if block.quote and is_a_price(block.quote)}


def _evidence(edits: list[Edit]) -> str | None:
    came = [block for edit in edits for block in edit.came]
    if came:
        return f'This came: "{came[0].quote}"' if came[0].quote else "Text came."
    return "Text went." if any(edit.lost for edit in edits) else None
