"""A page's snapshot against one or more new answers. What differs between those is noise, and is set aside.

A stamp is a block that differs from one request to the next only in its digits, such as a counter or a clock.
"""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from operator import and_, or_
from typing import NamedTuple
from zlib import crc32

from crawler.content.counts import with_a_nearby_count, with_shapes
from crawler.content.passages import Passage, Passages
from crawler.content.relative_times import tells_the_time
from storage.lastmod import BlockHashes, Difference, Differences, NewBlock, Snapshot
from storage.packing import pack_ids, unpack_ids

_MAX_STAMPS = 16  # of a page
_MAX_QUOTES = 12

MAX_HASHES = 256
_AT_EACH_END = 40
_BUCKETS = MAX_HASHES - 2 * _AT_EACH_END
_MODULUS = 1 << 32

_TIME_OF_DAY = re.compile(rb"\d:[0-5]\d(?P<seconds>:[0-5]\d)?")
_WORD = re.compile(r"[^\W\d]{2}")

MANY_PAGES = 10  # a block that came or went on fewer is not the template's, except on a small site


class Context(NamedTuple):
    """What holds for all pages of a crawl."""

    rules: int
    crawl: int
    site_stamps: frozenset[int] = frozenset()


class Comparison(NamedTuple):
    snapshot: Snapshot
    differences: Differences = Differences()


def compare(before: Snapshot | None, answers: Sequence[Passages], context: Context, now: float) -> Comparison:
    first = answers[0]
    snapshot = Snapshot(context.rules, context.crawl, _hashes_of(first.own), _hashes_of(first.listed), first.is_list)
    if before is None or before.rules != context.rules:
        return Comparison(snapshot)
    if len(answers) == 1 and (snapshot.own, snapshot.listed) == (before.own, before.listed):
        return Comparison(snapshot)
    steady_own = _Steady(before.own, [answer.own for answer in answers], context.site_stamps)
    steady_listed = _Steady(before.listed, [answer.listed for answer in answers], context.site_stamps)
    quotes = first.quotes()
    own = steady_own.difference(quotes, now)
    listed = steady_listed.difference(quotes, now)
    lists_count = first.is_list or before.is_list or _was_written_in(listed, first)
    differences = Differences(_less_what_moved(own, listed), _less_what_moved(listed, own), lists_count)
    return Comparison(snapshot._replace(own=steady_own.hashes, listed=steady_listed.hashes), differences)


def _hashes_of(passage: Passage) -> BlockHashes:
    return pack_hashes(list(map(crc32, passage.less_counts())))._replace(has_counts=bool(passage.counts))


def _was_written_in(listed: Difference, passages: Passages) -> bool:
    """Answers and reviews can look like teasers. But a new teaser pushes a whole other one out."""
    paragraphs = set(map(crc32, passages.paragraphs_in_lists))
    new_paragraphs = sum(block.hash in paragraphs for block in listed.came)
    return new_paragraphs > 0 and len(listed.went) <= new_paragraphs and not listed.noise


class _Steady:
    """The blocks that every answer has, less stamps. One that the page had already stays while any answer has it."""

    def __init__(self, before: BlockHashes, passages: list[Passage], site_stamps: Collection[int]) -> None:
        self._before = before
        self._counts = passages[0].counts
        answers = [passage.less_counts() for passage in passages]
        known = _known_hashes(before)
        in_all = reduce(and_, map(Counter, answers))
        in_any = reduce(or_, map(Counter, answers))
        in_some = in_any - in_all
        self._blocks = in_all | Counter({block: min(in_any[block], known[crc32(block)]) for block in in_some})
        shapes = [_lone_shapes(answer) for answer in answers]
        self._shapes = {block: shape for shape, block in shapes[0].items()}
        self._new_stamps = [shape for shape in shapes[0] if _is_stamp(shape, shapes, known)]
        remembered = [shape for shape in shapes[0] if shape in before.stamps or shape in site_stamps]
        stamps = tuple(dict.fromkeys(remembered + self._new_stamps))[:_MAX_STAMPS]
        stamp_blocks = {found[shape] for shape in stamps for found in shapes if shape in found}
        for block in stamp_blocks:
            del self._blocks[block]
        self._noise = [block for block in in_some if block not in stamp_blocks]
        unsteady = max(0, len(answers[0]) - self._blocks.total())
        hashes = pack_hashes(list(map(crc32, self._blocks.elements())))
        self.hashes = hashes._replace(unsteady=unsteady, stamps=stamps, has_counts=bool(self._counts))

    def difference(self, quotes: Mapping[bytes, str], now: float) -> Difference:
        # Counts that the snapshot did not take for such are among its hashes, so those blocks cannot be compared.
        new_counts = () if self._before.has_counts else self._counts
        comparable = self._blocks - Counter(count.rest for count in new_counts)
        came, went = came_and_went(self._before, Counter(map(crc32, comparable.elements())))
        wanted = set(came)
        new_blocks = [block for block in self._blocks if crc32(block) in wanted]  # in the page's order
        timely = [block for block in new_blocks if block in self._shapes and _may_be_a_clock(block, now)]
        quoted = {block: quotes.get(block) for block in new_blocks[:_MAX_QUOTES]}
        replaced_by_noise = max(0, self.hashes.unsteady + len(new_counts) - self._before.unsteady)
        return Difference(
            came=tuple(NewBlock(crc32(block), quoted.get(block), self._shapes.get(block)) for block in new_blocks),
            went=tuple(went) if len(went) > replaced_by_noise else (),
            replaced_by_noise=replaced_by_noise,
            noise=tuple(map(crc32, self._noise[:MAX_HASHES])),
            stamps=tuple(self._new_stamps[:_MAX_STAMPS]),
            clocks=tuple(self._shapes[block] for block in timely),
            recounted=tuple(_recounted(quoted, set(went))),
        )


def _is_stamp(shape: int, shapes: list[dict[int, bytes]], known: Counter[int]) -> bool:
    """A shape is no stamp if one answer is as before: that is an edit which has yet to reach every server."""
    blocks = [found[shape] for found in shapes if shape in found]
    return len(blocks) == len(shapes) and len(set(blocks)) > 1 and not any(crc32(block) in known for block in blocks)


def _may_be_a_clock(block: bytes, now: float) -> bool:
    """The time at which a page was built or cached need not be the present, but it has seconds or this year."""
    found = _TIME_OF_DAY.search(block)
    this_year = b"%d" % time.gmtime(now).tm_year
    return found is not None and (bool(found["seconds"]) or this_year in block or tells_the_time(block, now))


def _recounted(came: Mapping[bytes, str | None], went: set[int]) -> Iterator[int]:
    """A snapshot has only hashes, so the earlier count is found by trying."""
    for block, text in came.items():
        if earlier := went.intersection(map(crc32, with_a_nearby_count(block, text or ""))):
            yield from (crc32(block), *earlier)


def _less_what_moved(difference: Difference, other: Difference) -> Difference:
    """A lone link becomes part of a list when another is put beside it, and has not changed by that.

    Blocks that move both ways have swapped, as when a product comes into stock and a related one sells out.
    """
    came_there = {block.hash for block in other.came}
    if came_there.intersection(difference.went) and any(block.hash in other.went for block in difference.came):
        return difference
    return difference._replace(
        came=tuple(block for block in difference.came if block.hash not in other.went),
        went=tuple(block for block in difference.went if block not in came_there),
    )


def pack_hashes(hashes: Sequence[int]) -> BlockHashes:
    """Packs hashes, given in the page's order, into a bounded space that still shows which few came or went.

    Of a long page it keeps the first and last hashes, where the template is, and the sum of all hashes in each bucket.
    If one block comes or goes in a bucket, that sum changes by just the block's hash.
    """
    if len(hashes) <= MAX_HASHES:
        return BlockHashes(len(hashes), pack_ids(sorted(hashes)))
    return BlockHashes(len(hashes), pack_ids([*_sums(hashes), *hashes[:_AT_EACH_END], *hashes[-_AT_EACH_END:]]))


def _known_hashes(blocks: BlockHashes) -> Counter[int]:
    stored = unpack_ids(blocks.packed)
    return Counter(stored if blocks.size <= MAX_HASHES else stored[_BUCKETS:])


def came_and_went(before: BlockHashes, now: Counter[int]) -> tuple[list[int], list[int]]:
    """What cannot be told apart in a bucket passes for one block that went, and that no other page has."""
    known = _known_hashes(before)
    went = list((known - now).elements())
    if before.size <= MAX_HASHES:
        return list((now - known).elements())[:MAX_HASHES], went
    came = []
    by_bucket: dict[int, set[int]] = defaultdict(set)
    for block in now:
        by_bucket[block % _BUCKETS].add(block)
    sums_before = unpack_ids(before.packed)[:_BUCKETS]
    sums_now = _sums([*now.elements(), *went])
    for bucket, (old, new) in enumerate(zip(sums_before, sums_now, strict=True)):
        if old == new:
            continue
        if added := _blocks_that_sum_to((new - old) % _MODULUS, by_bucket[bucket]):
            came += added
        else:
            went.append((old - new) % _MODULUS)
    return came, went


def _sums(hashes: Iterable[int]) -> list[int]:
    sums = [0] * _BUCKETS
    for block in hashes:
        sums[block % _BUCKETS] += block
    return [total % _MODULUS for total in sums]


def _blocks_that_sum_to(total: int, blocks: Collection[int]) -> list[int]:
    """One or two of the blocks, or none."""
    if total in blocks:
        return [total]
    for block in blocks:
        if (other := (total - block) % _MODULUS) in blocks:
            return [block, other]
    return []


def _lone_shapes(blocks: Iterable[bytes]) -> dict[int, bytes]:
    """The blocks with digits, by shape. A shape that two share is left out, or it would hide a change in the other."""
    shaped = list(with_shapes(blocks, has_words=lambda masked: _WORD.search(masked[:200].decode(errors="ignore"))))
    uses = Counter(shape for _, shape in shaped)
    return {shape: block for block, shape in shaped if shape and uses[shape] == 1}
