"""Pages that only the combination of their figures tells apart, as a width and a height do."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from zlib import crc32

from crawler.sets import HashSet
from storage.packing import Claim, pack_ids, unpack_ids

_MAX_LAYOUTS = 10_000


@dataclass
class _Layout:
    """The pages of one place that are alike in all but their figures."""

    first_figures: bytes = b""
    has_combinations: bool = False
    undecided: list[int] = field(default_factory=list)  # their ids, until it has


class Combinations:
    def __init__(self) -> None:
        self._seen = HashSet()
        self._layout = lru_cache(_MAX_LAYOUTS)(lambda _key: _Layout())

    def pages_told_apart(self, url_id: int, place: int, claims: Sequence[Claim]) -> list[int]:
        """The pages that this one shows to have a combination of their own: itself, and any that were undecided.

        That takes two pages which differ in two figures, as a single one may be a counter that moves too slowly to be
        caught. A figure that repeats the URL is no such evidence.
        """
        figures = {claim.whole for claim in claims if claim.shape}
        key = _checksum((claim.shape or claim.rest for claim in claims), place)
        if len(figures) < 2 or not self._seen.add_new([_checksum(figures, key)]):
            return []
        layout = self._layout(key)
        layout.first_figures = layout.first_figures or pack_ids(list(figures))
        without_echo = {claim.whole for claim in claims if claim.shape and claim.rest == claim.whole}
        layout.has_combinations |= len(without_echo.difference(unpack_ids(layout.first_figures))) > 1
        layout.undecided.append(url_id)
        if not layout.has_combinations:
            return []
        decided, layout.undecided = layout.undecided, []
        return decided


def _checksum(hashes: Iterable[int], start: int) -> int:
    return crc32(pack_ids(sorted(hashes)), start)
