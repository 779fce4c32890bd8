"""Which changes are the template's: those that reached most of the checked pages of their kind.

Pages are of one kind if their URLs have one shape, and they have most of the text that the changed pages share.
"""

import math
from array import array
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import groupby, islice

from crawler.lastmod.comparison import MANY_PAGES, known_hashes
from crawler.urls.forms import Shapes
from storage import changes
from storage.changes import CheckedPage, Reach, TemplateChange
from storage.database import Database
from storage.lastmod import Snapshot

_NEARLY_ALL = 0.9
_MAX_CLOSER_LOOKS = 1000  # at the changes that reached most pages
_MARGIN_SECONDS = 60


class CheckedPages:
    """The listed pages that a crawl has compared with their snapshots. They may be a sample of the site."""

    def __init__(self, db: Database, crawl: int, is_listed: Callable[[int], bool]) -> None:
        self._db = db
        self._crawl = crawl
        self._is_listed = is_listed
        first_few = list(islice(self, 2 * MANY_PAGES))
        self.least_for_template = max(2, math.ceil(len(first_few) / 2))  # MANY_PAGES, or half of a small site

    def __iter__(self) -> Iterator[CheckedPage]:
        return (page for page in changes.checked_pages(self._db, self._crawl) if self._is_listed(page.url_id))

    def shape_of(self, page: CheckedPage) -> str:
        return self._shapes.of(page.path)

    def count(self, shape: str, since: int = 0) -> int:
        moments = self._moments.get(shape, ())
        return len(moments) - bisect_left(moments, since)

    @cached_property
    def _shapes(self) -> Shapes:
        shapes = Shapes()
        for page in self:
            shapes.add(page.path)
        return shapes

    @cached_property
    def _moments(self) -> dict[str, "array[int]"]:
        by_shape: dict[str, array[int]] = defaultdict(lambda: array("Q"))
        for page in self:
            by_shape[self.shape_of(page)].append(page.moment)
        return {shape: array("Q", sorted(moments)) for shape, moments in by_shape.items()}


def template_changes(db: Database, checked: CheckedPages, crawl: int) -> Iterator[TemplateChange]:
    """While the sightings are counted."""
    least = checked.least_for_template
    minorities = (reach for reach in changes.widest_reaches(db, least) if not _fills_its_shape(reach, checked))
    in_a_smaller_kind = set(_filling_a_smaller_kind(db, list(islice(minorities, _MAX_CLOSER_LOOKS)), checked))
    for (block, kind), group in groupby(changes.reaches(db), lambda reach: (reach.hash, reach.kind)):
        reaches = list(group)
        filling = [reach for reach in reaches if reach in in_a_smaller_kind or _fills_its_shape(reach, checked)]
        if sum(reach.pages for reach in filling) >= least:
            quote = next((reach.quote for reach in reaches if reach.quote), None)
            yield TemplateChange(block, kind, sum(reach.pages for reach in reaches), quote, crawl)


def _fills_its_shape(reach: Reach, checked: CheckedPages) -> bool:
    """A template that changes late in a long crawl reaches few pages, but nearly all that are checked from then on."""
    if reach.shape is None or reach.pages * 2 > checked.count(reach.shape):
        return True
    return reach.pages >= _NEARLY_ALL * checked.count(reach.shape, since=reach.first_moment - _MARGIN_SECONDS)


def _filling_a_smaller_kind(db: Database, reaches: list[Reach], checked: CheckedPages) -> Iterator[Reach]:
    """Posts may share their shape with other pages, which lack the text that is around each post."""
    shared = {reach: _shared_blocks(db, reach.sample) for reach in reaches}
    wanted: dict[str | None, set[int]] = defaultdict(set)
    for reach, blocks in shared.items():
        wanted[reach.shape] |= blocks
    if not any(wanted.values()):
        return
    pages_with = _count_pages_with(db, wanted, checked)
    for reach, blocks in shared.items():
        if _is_most_of_its_kind(reach.pages, [pages_with[reach.shape][block] for block in blocks]):
            yield reach


def _is_most_of_its_kind(pages: int, counts: list[int]) -> bool:
    """`counts` are of the pages that have each shared block.

    A page of the kind may lack a third of those blocks, or a single one: they may name a brand or a category.
    """
    counts = sorted(count for count in counts if count >= _NEARLY_ALL * pages)  # only the sample shares any other
    may_lack = max(1, len(counts) // 3)
    return len(counts) > may_lack and pages * 2 > counts[may_lack]


def _shared_blocks(db: Database, url_ids: Iterable[int]) -> set[int]:
    """Those that nearly all of these changed pages had, and still have."""
    kept = [_kept_blocks(db, url_id) for url_id in url_ids]
    counts = Counter(block for blocks in kept for block in blocks)
    return {block for block, count in counts.items() if count >= _NEARLY_ALL * len(kept)}


def _kept_blocks(db: Database, url_id: int) -> set[int]:
    change = changes.pending_change(db, url_id)
    return _blocks_of(changes.snapshot_of(db, url_id)) & _blocks_of(change.snapshot if change else None)


def _count_pages_with(
    db: Database, blocks_by_shape: dict[str | None, set[int]], checked: CheckedPages
) -> dict[str | None, Counter[int]]:
    counts: dict[str | None, Counter[int]] = defaultdict(Counter)
    for page in checked:
        shape = checked.shape_of(page)
        if shape in blocks_by_shape:
            counts[shape].update(blocks_by_shape[shape] & _blocks_of(changes.snapshot_of(db, page.url_id)))
    return counts


def _blocks_of(snapshot: Snapshot | None) -> set[int]:
    return {*known_hashes(snapshot.own), *known_hashes(snapshot.listed)} if snapshot else set()
