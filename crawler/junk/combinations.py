"""Pages that only the combination of their figures tells apart, as a width and a height do."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from zlib import crc32

from crawler.sets import HashSet, keep_latest
from storage.packing import Claim, pack_ids, unpack_ids

_MAX_SERIES = 10_000


@dataclass
class _Series:
    """The pages of one place that are alike in all but their figures."""

    first_figures: bytes = b""
    has_combinations: bool = False
    undecided: list[int] = field(default_factory=list)  # the pages' ids, until it has combinations


class Combinations:
    def __init__(self) -> None:
        self._seen = HashSet()
        self._series: dict[int, _Series] = {}

    def pages_told_apart(self, url_id: int, place: int, claims: Sequence[Claim]) -> list[int]:
        """The pages that this one shows to have a combination of their own: itself, and any that were undecided.

        That takes two pages which differ in two figures, as a single one may be a counter that moves too slowly to be
        caught. What repeats the URL is no part of a combination, or an endless pager would never run out of them.
        """
        figures = {claim.rest for claim in claims if claim.shape}
        key = _checksum((claim.shape or claim.rest for claim in claims), place)
        if len(figures) < 2 or not self._seen.add_new([_checksum(figures, key)]):
            return []
        series = keep_latest(self._series, key, self._series.get(key) or _Series(), _MAX_SERIES)
        series.first_figures = series.first_figures or pack_ids([claim.whole for claim in claims if claim.shape])
        without_echo = {claim.whole for claim in claims if claim.shape and not claim.has_echo}
        series.has_combinations |= len(without_echo.difference(unpack_ids(series.first_figures))) > 1
        series.undecided.append(url_id)
        if not series.has_combinations:
            return []
        decided, series.undecided = series.undecided, []
        return decided


def _checksum(hashes: Iterable[int], start: int) -> int:
    return crc32(pack_ids(sorted(hashes)), start)
