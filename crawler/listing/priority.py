"""Inbound links, and the priority that follows from them."""

import math
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress

from crawler.events import Observer
from crawler.listing.sparse import ids_in, zeros
from crawler.listing.verdicts import Verdicts
from storage.database import Database
from storage.links import all_links, links_of


def exact_priority(inbound: int, most_inbound: int) -> float:
    if not most_inbound:
        return 0.1
    return 0.1 + 0.9 * math.log(1 + inbound) / math.log(1 + most_inbound)


@lru_cache(maxsize=4096)
def priority_for(inbound: int, most_inbound: int) -> float:
    return round(exact_priority(inbound, most_inbound), 1)


@dataclass(frozen=True)
class Ranking:
    inbound: "array[int]"  # by id
    most_inbound: int  # of any listed page
    home: int | None

    def priority(self, url_id: int) -> float:
        return 1.0 if url_id == self.home else priority_for(self.inbound[url_id], self.most_inbound)


def rank(db: Database, verdicts: Verdicts, observer: Observer) -> Ranking:
    """Counts the distinct other pages that link to each URL. An alias stands for its target at both ends of a link."""
    stands_for = verdicts.stands_for
    # Links lead all over, so counting waits for memory. A byte for each URL fits the processor's cache best.
    low_bytes = bytearray(len(stands_for))
    carries: Counter[int] = Counter()
    for source, links in _links_by_source(db, verdicts, observer):
        targets = stands_for.of_each(links)
        targets.discard(source)
        for target in targets:
            try:
                low_bytes[target] += 1
            except ValueError:
                low_bytes[target] = 0
                carries[target] += 256
    inbound = array("I", iter(low_bytes))
    for target, carry in carries.items():
        inbound[target] += carry
    most_inbound = max(compress(inbound, verdicts.listed_flags()), default=0)
    return Ranking(inbound, most_inbound, verdicts.home)


def _links_by_source(db: Database, verdicts: Verdicts, observer: Observer) -> Iterator[tuple[int, Iterable[int]]]:
    """A page and its aliases are one source."""
    stands_for = verdicts.stands_for
    next_in_group = _chain_groups(verdicts)
    is_alone = bytearray(verdicts.links_count)
    for alias in verdicts.aliases:
        is_alone[alias] &= stands_for[alias] == alias
    for member in ids_in(next_in_group):
        is_alone[member] = False
    for source, links in all_links(db):
        if is_alone[source]:
            yield source, links
        if source % 4096 == 0:
            observer.finalizing("Counting links", source, len(stands_for))
    for page in ids_in(next_in_group):
        if stands_for[page] == page:
            yield page, _links_of_group(db, verdicts, page, next_in_group)


def _chain_groups(verdicts: Verdicts) -> memoryview:
    """By id, the next member of a linked list that holds a page and then its aliases; 0 ends it."""
    next_in_group = zeros("i", len(verdicts.stands_for))
    for alias in verdicts.aliases:
        page = verdicts.stands_for[alias]
        if page != alias and verdicts.links_count[alias]:
            next_in_group[alias] = next_in_group[page]
            next_in_group[page] = alias
    return next_in_group


def _links_of_group(db: Database, verdicts: Verdicts, member: int, next_in_group: memoryview) -> Iterator[int]:
    while member:
        if verdicts.links_count[member]:
            yield from links_of(db, member)
        member = next_in_group[member]
