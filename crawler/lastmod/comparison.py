"""A page's snapshot against one or more new answers. What differs between those is noise, and is set aside."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import reduce
from operator import and_, or_
from typing import NamedTuple
from zlib import crc32

from crawler.lastmod import hashes
from crawler.lastmod.stamps import lone_shapes, tells_the_time
from crawler.parse.passages import Passages
from storage.differences import Difference, Differences, NewBlock
from storage.records import BlockHashes, Snapshot

MAX_STAMPS = 16  # of a page
_MAX_QUOTES = 12


class Context(NamedTuple):
    """What holds for all pages of a crawl."""

    rules: int
    crawl: int
    site_stamps: frozenset[int] = frozenset()


class Comparison(NamedTuple):
    snapshot: Snapshot
    differences: Differences = Differences()


class _Steady(NamedTuple):
    blocks: Counter[bytes]
    stored: BlockHashes
    noise: list[bytes]
    shapes: dict[bytes, int]
    new_stamps: list[int]


def compare(before: Snapshot | None, answers: Sequence[Passages], context: Context, now: float) -> Comparison:
    first = answers[0]
    snapshot = Snapshot(context.rules, context.crawl, _as_it_is(first.own), _as_it_is(first.listed), first.is_list)
    if before is None or before.rules != context.rules:
        return Comparison(snapshot)
    if len(answers) == 1 and (snapshot.own, snapshot.listed) == (before.own, before.listed):
        return Comparison(snapshot)
    own = _steady(before.own, [answer.own for answer in answers], context.site_stamps)
    listed = _steady(before.listed, [answer.listed for answer in answers], context.site_stamps)
    quotes = first.quotes()
    own_difference = _difference(before.own, own, quotes, now)
    listed_difference = _difference(before.listed, listed, quotes, now)
    differences = Differences(
        _less_what_moved(own_difference, listed_difference),
        _less_what_moved(listed_difference, own_difference),
        lists_count=first.is_list or before.is_list or _was_written_in(listed_difference, first),
    )
    return Comparison(snapshot._replace(own=own.stored, listed=listed.stored), differences)


def _was_written_in(listed: Difference, passages: Passages) -> bool:
    """Answers and reviews can look like teasers. But a new teaser pushes a whole other one out."""
    paragraphs = set(map(crc32, passages.paragraphs_in_lists))
    new_paragraphs = sum(block.hash in paragraphs for block in listed.came)
    return new_paragraphs > 0 and len(listed.went) <= new_paragraphs and not listed.noise


def _as_it_is(blocks: Iterable[bytes]) -> BlockHashes:
    return hashes.pack(list(map(crc32, blocks)))


def _steady(before: BlockHashes, answers: list[Sequence[bytes]], site_stamps: Collection[int]) -> _Steady:
    """A block is steady if every answer has it. One that the page had already stays while any answer has it."""
    known = hashes.known_hashes(before)
    in_each = [Counter(answer) for answer in answers]
    in_all = reduce(and_, in_each)
    in_any = reduce(or_, in_each)
    in_some = in_any - in_all
    steady = in_all | Counter({block: min(in_any[block], known[crc32(block)]) for block in in_some})
    shapes = [lone_shapes(answer) for answer in answers]
    remembered = [shape for shape in shapes[0] if shape in before.stamps or shape in site_stamps]
    new_stamps = [shape for shape in shapes[0] if _is_stamp(shape, shapes, known)]
    stamps = list(dict.fromkeys([*remembered, *new_stamps]))[:MAX_STAMPS]
    stamp_blocks = {found[shape] for shape in stamps for found in shapes if shape in found}
    for block in stamp_blocks:
        del steady[block]
    unsteady = max(0, len(answers[0]) - steady.total())
    stored = _as_it_is(steady.elements())._replace(unsteady=unsteady, stamps=tuple(stamps))
    noise = [block for block in in_some if block not in stamp_blocks]
    return _Steady(steady, stored, noise, {block: shape for shape, block in shapes[0].items()}, new_stamps)


def _is_stamp(shape: int, shapes: list[dict[int, bytes]], known: Counter[int]) -> bool:
    """Not if one answer is as before: that is an edit which has yet to reach every server."""
    blocks = [found[shape] for found in shapes if shape in found]
    return len(blocks) == len(shapes) and len(set(blocks)) > 1 and not any(crc32(block) in known for block in blocks)


def _difference(before: BlockHashes, steady: _Steady, quotes: Mapping[bytes, str], now: float) -> Difference:
    came, went = hashes.came_and_went(before, Counter(map(crc32, steady.blocks.elements())))
    wanted = set(came)
    new_blocks = [block for block in steady.blocks if crc32(block) in wanted]  # in the page's order
    timely = [block for block in new_blocks if block in steady.shapes and tells_the_time(block, now)]
    quoted = {block: quotes.get(block) for block in new_blocks[:_MAX_QUOTES]}
    replaced_by_noise = max(0, steady.stored.unsteady - before.unsteady)
    return Difference(
        came=tuple(NewBlock(crc32(block), quoted.get(block), steady.shapes.get(block)) for block in new_blocks),
        went=tuple(went) if len(went) > replaced_by_noise else (),
        replaced_by_noise=replaced_by_noise,
        noise=tuple(map(crc32, steady.noise[: hashes.MAX_HASHES])),
        stamps=tuple(steady.new_stamps[:MAX_STAMPS]),
        clocks=tuple(steady.shapes[block] for block in timely),
    )


def _less_what_moved(difference: Difference, other: Difference) -> Difference:
    """A lone link becomes part of a list when another is put beside it, and has not changed by that."""
    came_there = {block.hash for block in other.came}
    return difference._replace(
        came=tuple(block for block in difference.came if block.hash not in other.went),
        went=tuple(block for block in difference.went if block not in came_there),
    )
