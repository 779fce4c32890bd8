"""Rough counts of hashes in fixed memory. They spare the database the millions of blocks that only one page has."""

from collections.abc import Iterable

_COUNTERS = 1 << 24
_MOST = 255


class Sieve:
    def __init__(self, hashes: Iterable[int]) -> None:
        counters = bytearray(_COUNTERS)
        for block in hashes:
            place = block % _COUNTERS
            if counters[place] < _MOST:
                counters[place] += 1
        self._counters = counters

    def may_have(self, block: int, times: int = 1) -> bool:
        """Never wrongly false."""
        return self._counters[block % _COUNTERS] >= times
