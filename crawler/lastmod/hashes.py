"""A page's blocks as hashes, in a bounded space that still shows which few of them came or went."""

from collections import Counter
from collections.abc import Collection, Iterable

from storage.packing import pack_ids, unpack_ids
from storage.records import BlockHashes

BUCKETS = 256
_MODULUS = 1 << 32


def pack(hashes: Collection[int]) -> BlockHashes:
    kept = sorted(hashes) if len(hashes) <= BUCKETS else _sums(hashes)
    return BlockHashes(len(hashes), pack_ids(kept))


def known_hashes(blocks: BlockHashes) -> Counter[int]:
    """None, if only their sums are stored."""
    return Counter(unpack_ids(blocks.packed) if blocks.size <= BUCKETS else ())


def came_and_went(before: BlockHashes, now: Counter[int]) -> tuple[list[int], list[int]]:
    """Two blocks that change in one bucket of a long page pass for one that no other page has."""
    if before.size <= BUCKETS and now.total() <= BUCKETS:
        known = known_hashes(before)
        return list((now - known).elements()), list((known - now).elements())
    stored = unpack_ids(before.packed)
    sums_before = stored if before.size > BUCKETS else _sums(stored)
    came = []
    went = []
    for old, new in zip(sums_before, _sums(now.elements()), strict=True):
        added = (new - old) % _MODULUS
        if added in now:
            came.append(added)
        elif added:
            went.append(_MODULUS - added)
    return came, went


def _sums(hashes: Iterable[int]) -> list[int]:
    """If one block comes or goes in a bucket, its sum changes by just that block's hash."""
    sums = [0] * BUCKETS
    for block in hashes:
        sums[block % BUCKETS] += block
    return [total % _MODULUS for total in sums]
