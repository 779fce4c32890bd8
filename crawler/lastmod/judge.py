"""Judges one pending change by what all changed pages show: is it an edit, the template's, or noise?"""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from typing import NamedTuple
from zlib import crc32

from crawler.content.counts import is_a_price
from crawler.lastmod.kinds import Changed, CheckedPages
from storage import changes
from storage.changes import Peers, SeenAs
from storage.database import Database
from storage.lastmod import Difference, NewBlock
from storage.records import Page

LEAST_FOR_COUNTER = 3  # pages that share a count
_LEAST_WITHOUT = 2  # checked pages of a kind that lack a change, to make it an edit
_NEARLY_ALL = 0.9
_ROTATING_SHARE = 2 / 3
_SIEVE_BYTES = 1 << 24
_CACHED_LOOKUPS = 50_000


class Sieve:
    """Rough counts of hashes in fixed memory. They spare the database the millions of blocks that one page has."""

    def __init__(self, hashes: Iterable[int]) -> None:
        self._counts = bytearray(_SIEVE_BYTES)
        for block in hashes:
            if self._counts[block % _SIEVE_BYTES] < 255:
                self._counts[block % _SIEVE_BYTES] += 1

    def may_have(self, block: int, times: int = 1) -> bool:
        """The answer can be wrongly true, but never wrongly false."""
        return self._counts[block % _SIEVE_BYTES] >= times


class _Edit(NamedTuple):
    came: list[NewBlock]
    lost: list[int]  # the blocks that went, unless noise may have taken the place of them all
    template_block: int | None = None  # one that came or went, and is the template's


class Judge:
    """For use while `changes.counting` lasts."""

    def __init__(self, db: Database, checked: CheckedPages) -> None:
        self._crawl = checked.crawl
        self._least = checked.least_for_template
        self._is_notable = Sieve(changes.notable_hashes(db)).may_have
        self._stamps = changes.site_stamps(db)
        self._template_change = lru_cache(_CACHED_LOOKUPS)(partial(changes.template_change, db))
        self._count_of = lru_cache(_CACHED_LOOKUPS)(partial(changes.count_of, db))
        reached = Counter(one.peers for one in checked.changed() if checked.counts(one.page) and self._may_rotate(one))
        self._with_rotating_text = {peers for peers, pages in reached.items() if pages >= _ROTATING_SHARE * peers.size}

    def settled(self, changed: Changed, stored: Page) -> Page:
        change = changed.change
        came, lost, template_block = self._edit(changed, stored)
        if came:
            evidence: str | None = f'"{came[0].quote}" was added.' if came[0].quote else "Text was added."
        else:
            evidence = "Text was removed." if lost else change.certain_because
        lastmod = change.if_changed._replace(evidence=evidence) if evidence else change.if_unchanged
        return stored._replace(lastmod=lastmod, snapshot=change.snapshot._replace(template_block=template_block))

    def evidence_in(self, changed: Changed, stored: Page) -> set[int]:
        """The blocks that came and make the change an edit, or else those that went. Empty if it is an edit anyway."""
        came, lost, _ = self._edit(changed, stored)
        return set() if changed.change.certain_because else {block.hash for block in came} or set(lost)

    def has_decided(self, blocks: Iterable[int], peers: Peers) -> bool:
        return peers.size >= 2 * self._least or any(self._is_rare(block, peers) for block in blocks)

    def _is_rare(self, block: int, peers: Peers) -> bool:
        """Whether enough checked pages of the kind lack the change to show that it is not their template's."""
        having = self._count_of(block, SeenAs.ANYWHERE, peers)
        return peers.size - having >= max(_LEAST_WITHOUT, having)

    def _may_rotate(self, changed: Changed) -> bool:
        """A banner's texts each come on many pages, and only together on most of a kind."""
        own = changed.change.differences.own
        texts = {block.hash for block in own.came}.difference(own.recounted, _prices_in(own))
        counts = (self._count_of(block, SeenAs.OWN, changed.peers) for block in filter(self._is_notable, texts))
        return any(self._least <= pages < _NEARLY_ALL * changed.peers.size for pages in counts)

    def _edit(self, changed: Changed, stored: Page) -> _Edit:
        """A page's own text is not the template's just because many lists quote it, so the two are counted apart."""
        since = stored.snapshot.crawl if stored.snapshot else 0
        own, listed, lists_count = changed.change.differences
        edit = self._edit_in(own, SeenAs.OWN, changed.peers, since)
        if not lists_count:
            return edit
        came, lost, _ = self._edit_in(listed, SeenAs.ANYWHERE, changed.peers, since)
        return _Edit(edit.came + came, edit.lost + lost, edit.template_block)

    def _edit_in(self, difference: Difference, seen_as: SeenAs, peers: Peers, since: int) -> _Edit:
        """Each noisy block that came has taken the place of one that went, which may not be known as noise itself."""
        as_noise = SeenAs.OWN_NOISE if seen_as is SeenAs.OWN else SeenAs.LISTED_NOISE
        blocks = difference.came_and_went
        template = set(self._template_in(difference, seen_as, peers, since))
        noise = {block for block in blocks if self._is_notable(block) and self._count_of(block, as_noise)}
        noisy_came = {block for block in difference.came if block.hash in noise or self._is_stamp(block.shape)}
        steady_came = [block for block in difference.came if block not in noisy_came]
        steady_went = [block for block in difference.went if block not in noise]
        came = [block for block in steady_came if block.hash not in template]
        lost = [block for block in steady_went if block not in template]
        noise_went = len(difference.went) - len(steady_went)
        template_went = len(steady_went) - len(lost)
        # A clock shows the same on many pages, and then last night's passes for the template.
        shared_clocks = sum(block.shape in difference.clocks and block.hash in template for block in noisy_came)
        replaced = difference.replaced_by_noise + len(noisy_came) - noise_went - min(shared_clocks, template_went)
        if self._crawl.is_partial:  # the page may have missed versions of the template, so no other has lost the same
            replaced += max(0, len(steady_came) - len(came) - template_went)
        template_block = next((block for block in blocks if block in template), None)
        return _Edit(came, lost if len(lost) > replaced else [], template_block)

    def _template_in(self, difference: Difference, seen_as: SeenAs, peers: Peers, since: int) -> Iterator[int]:
        """The blocks that are the template's or a counter's. `since` is the crawl of the page's snapshot."""
        prices = _prices_in(difference)
        # A sample seldom has three pages that share a counter, so it goes by the counters of earlier crawls.
        shapes = map(shape_of_count, difference.earlier_counts.values())
        are_known = self._crawl.is_partial and all(self._template_change(shape, SeenAs.COUNTER) for shape in shapes)
        for block in difference.came_and_went:
            is_recounted = block in difference.recounted
            if not is_recounted and not self._is_notable(block):
                continue
            is_counter = is_recounted and (are_known or self._count_of(block, seen_as) >= LEAST_FOR_COUNTER)
            is_shared = is_counter or self._has_reached_most(block, seen_as, peers)
            if self._is_met_late(block, seen_as, since) or (is_shared and block not in prices):
                yield block

    def _is_met_late(self, block: int, seen_as: SeenAs, since: int) -> bool:
        """Whether the template had this change already. The page was skipped or failing, or was read just before."""
        change = self._template_change(block, seen_as)
        if change is None:
            return False
        is_settled = change.is_site_wide or change.crawl < self._crawl.first_run
        return (change.crawl if is_settled else change.earlier_crawl) >= since

    def _has_reached_most(self, block: int, seen_as: SeenAs, peers: Peers) -> bool:
        if peers in self._with_rotating_text:
            return self._count_of(block, seen_as) >= self._least
        if not self._is_of_this_crawl(block, seen_as):
            return False
        if self._crawl.is_partial:  # a kind may have too few checked pages to speak against it
            return not self._is_rare(block, peers)
        return self._count_of(block, seen_as, peers) * 2 > peers.size

    def _is_stamp(self, shape: int | None) -> bool:
        """Real times of day can be the present by chance, but not on most pages of a kind."""
        if shape is None or not self._is_notable(shape):
            return False
        return shape in self._stamps or self._is_of_this_crawl(shape, SeenAs.CLOCK)

    def _is_of_this_crawl(self, block: int, seen_as: SeenAs) -> bool:
        """Whether this crawl has noted it as a change to the template."""
        change = self._template_change(block, seen_as)
        return change is not None and change.crawl == self._crawl.first_run


def shape_of_count(quote: str | None) -> int:
    return crc32("".join(filter(str.isalpha, quote or "")).encode())


def _prices_in(difference: Difference) -> set[int]:
    return {block.hash for block in difference.came if block.quote and is_a_price(block.quote)}
