"""Inbound links, and the priority that follows from them."""

import math
from array import array
from collections.abc import Iterable
from dataclasses import dataclass

from crawler.events import Observer
from crawler.listing.verdicts import Verdicts
from storage import queries
from storage.database import Database


def exact_priority(inbound: int, most_inbound: int) -> float:
    return 0.1 + 0.9 * math.log(1 + inbound) / math.log(1 + most_inbound) if most_inbound else 0.1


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
    stands_for, size = verdicts.stands_for, len(verdicts.stands_for)
    inbound = array("I", [0]) * size

    def count(source: int, links: Iterable[int]) -> None:
        targets = set(map(stands_for.__getitem__, links))
        targets.discard(source)
        for target in targets:
            inbound[target] += 1

    # A page and its aliases count as one source. `sibling` chains each such group, from the page on.
    sibling = array("i", [0]) * size
    for alias in verdicts.aliases:
        if (page := stands_for[alias]) != alias and verdicts.has_links[alias]:
            sibling[alias], sibling[page] = sibling[page], alias

    def links_of_group(member: int) -> Iterable[int]:
        while member:
            if verdicts.has_links[member]:
                yield from queries.links_of(db, member)
            member = sibling[member]

    for source, links in queries.all_links(db):
        if verdicts.has_links[source] and stands_for[source] == source and not sibling[source]:
            count(source, links)
        if source % 4096 == 0:
            observer.finalizing("Counting links", source, size)
    for page, first_alias in enumerate(sibling):
        if first_alias and stands_for[page] == page:
            count(page, links_of_group(page))
    return Ranking(inbound, max(map(inbound.__getitem__, verdicts.with_reason(None)), default=0), verdicts.home)
