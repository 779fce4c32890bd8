"""Which URL each redirect, canonical and duplicate stands for.

Everything is kept in arrays by id, as nearly every URL of a site may be an alias.
"""

import mmap
import struct
from array import array
from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum, StrEnum
from itertools import compress, count
from typing import Literal

from storage.records import GONE_STATUSES, MAX_HOPS, Answer, Outcome
from storage.summaries import Pointer

_FEW = 200_000

_ELSEWHERE = 0  # no URL has this id


def zeros(type_code: Literal["B", "i"], size: int) -> memoryview:
    """An array that the system gives memory only where it is written to."""
    return memoryview(mmap.mmap(-1, size * struct.calcsize(type_code), access=mmap.ACCESS_COPY)).cast(type_code)


def ids_in(values: memoryview | bytearray) -> Iterator[int]:
    """The ids whose value is not zero."""
    return compress(count(), values)


class IdMap:
    """Each id below `size` maps to itself, until it is given another."""

    def __init__(self, size: int) -> None:
        self._others = zeros("i", size)
        self._mapped: set[int] | None = set()  # quicker to search than the array, but kept only while they are few

    def __getitem__(self, url_id: int) -> int:
        return self._others[url_id] or url_id

    def __setitem__(self, url_id: int, other: int) -> None:
        self._others[url_id] = other
        if self._mapped is not None and len(self._mapped) < _FEW:
            self._mapped.add(url_id)
        else:
            self._mapped = None

    def of_each(self, ids: Iterable[int]) -> set[int]:
        found = set(ids)
        mapped = set(filter(self._others.__getitem__, found)) if self._mapped is None else found & self._mapped
        if mapped:
            found.difference_update(mapped)
            found.update(map(self._others.__getitem__, mapped))
        return found


class _Alias(IntEnum):
    """How a URL stands for another, from the strongest way to the weakest."""

    NONE = 0
    REDIRECT = 1
    DUPLICATE = 2
    CANONICAL = 3


class CanonicalFault(StrEnum):
    NO_END = "its redirects never end on a page"
    COMES_BACK = "it comes back to the page"
    GONE = "it ends in 404 or 410"
    LOOP = "it is part of a loop"
    TOO_LONG = f"it starts a chain of more than {MAX_HOPS}"


_FAULTS = [None, *CanonicalFault]  # an array holds a fault as its place here


class Aliases:
    def __init__(self, size: int, pointers: Iterable[Pointer], answer_of: Callable[[int], Answer | None]) -> None:
        """Ids are below `size`. A canonical that leads nowhere good is ignored, so that it erases no page."""
        self._kinds = zeros("B", size)
        self._targets = zeros("i", size)
        self._faults = zeros("B", size)
        canonicals = array("i")
        for url_id, outcome, target in pointers:
            self._targets[url_id] = target if isinstance(target, int) else _ELSEWHERE
            if outcome is Outcome.REDIRECT:
                self._kinds[url_id] = _Alias.REDIRECT
            else:
                canonicals.append(url_id)
        for page in canonicals:
            self._follow_canonical(page, answer_of)
        for page in canonicals:
            chain = self._chain(page, _Alias.CANONICAL, 2 * MAX_HOPS)
            if page in chain[1:]:
                self._faults[page] = _FAULTS.index(CanonicalFault.LOOP)
            elif len(set(chain)) > MAX_HOPS + 1:
                self._faults[page] = _FAULTS.index(CanonicalFault.TOO_LONG)
        for page in self.with_ignored_canonical():
            self._kinds[page] = _Alias.NONE

    def __iter__(self) -> Iterator[int]:
        return ids_in(self._kinds)

    def add_duplicate(self, url_id: int, original: int) -> None:
        self._kinds[url_id] = _Alias.DUPLICATE
        self._targets[url_id] = original

    def original_of(self, url_id: int) -> int | None:
        """The page that the URL is a duplicate of, if it is one."""
        return self._targets[url_id] if self._kinds[url_id] == _Alias.DUPLICATE else None

    def canonical_fault(self, url_id: int) -> CanonicalFault | None:
        return _FAULTS[self._faults[url_id]]

    def with_ignored_canonical(self) -> Iterator[int]:
        return ids_in(self._faults)

    def final_targets(self) -> IdMap:
        """By id, the last URL on the site that each leads to. One that leads into a loop stands for itself."""
        targets = IdMap(len(self._kinds))
        for alias in self:
            last = self._chain(alias, _Alias.CANONICAL, 2 * MAX_HOPS)[-1]
            if not self._leads_on(last, _Alias.CANONICAL):
                targets[alias] = last
        return targets

    def lands_on(self, url_id: int) -> int:
        """Where a URL leads through redirects and duplicates, but not canonicals."""
        return self._chain(url_id, _Alias.DUPLICATE)[-1]

    def redirects_from(self, url_id: int) -> list[int]:
        """The URL and those that it redirects through. The last one repeats an earlier one if they loop."""
        return self._chain(url_id, _Alias.REDIRECT)

    def _follow_canonical(self, page: int, answer_of: Callable[[int], Answer | None]) -> None:
        if self._targets[page] != _ELSEWHERE:
            end = self.redirects_from(self._targets[page])[-1]
            self._targets[page] = end
            self._faults[page] = _FAULTS.index(self._fault_at(end, page, answer_of(end)))
        if not self._faults[page]:
            self._kinds[page] = _Alias.CANONICAL

    def _fault_at(self, end: int, page: int, answer: Answer | None) -> CanonicalFault | None:
        leaves_the_site = self._kinds[end] == _Alias.REDIRECT and self._targets[end] == _ELSEWHERE
        if answer and answer.outcome is Outcome.REDIRECT and not leaves_the_site:
            return CanonicalFault.NO_END
        if end == page:
            return CanonicalFault.COMES_BACK
        return CanonicalFault.GONE if answer and answer.status in GONE_STATUSES else None

    def _leads_on(self, url_id: int, weakest: _Alias) -> bool:
        return 0 < self._kinds[url_id] <= weakest and self._targets[url_id] != _ELSEWHERE

    def _chain(self, url_id: int, weakest: _Alias, max_hops: int = MAX_HOPS) -> list[int]:
        """Follows aliases of this kind or a stronger one, until they end, repeat a URL or have gone too far."""
        chain = [url_id]
        while self._leads_on(url_id, weakest) and len(chain) <= max_hops and url_id not in chain[:-1]:
            url_id = self._targets[url_id]
            chain.append(url_id)
        return chain
