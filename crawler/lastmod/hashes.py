"""A page's blocks as hashes, in a bounded space that still shows which few of them came or went.

Of a long page it keeps the first and last hashes, where the template is, and the sum of all hashes in each bucket.
If one block comes or goes in a bucket, that sum changes by just the block's hash.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

from storage.packing import pack_ids, unpack_ids
from storage.records import BlockHashes

MAX_HASHES = 256
_AT_EACH_END = 40
_BUCKETS = MAX_HASHES - 2 * _AT_EACH_END
_MODULUS = 1 << 32


def pack(hashes: Sequence[int]) -> BlockHashes:
    """`hashes` are in the page's order."""
    if len(hashes) <= MAX_HASHES:
        return BlockHashes(len(hashes), pack_ids(sorted(hashes)))
    return BlockHashes(len(hashes), pack_ids([*_sums(hashes), *hashes[:_AT_EACH_END], *hashes[-_AT_EACH_END:]]))


def known_hashes(blocks: BlockHashes) -> Counter[int]:
    stored = unpack_ids(blocks.packed)
    return Counter(stored if blocks.size <= MAX_HASHES else stored[_BUCKETS:])


def came_and_went(before: BlockHashes, now: Counter[int]) -> tuple[list[int], list[int]]:
    """What cannot be told apart in a bucket passes for one block that went, and that no other page has."""
    known = known_hashes(before)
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
    """One or two of them, or none."""
    if total in blocks:
        return [total]
    for block in blocks:
        if (other := (total - block) % _MODULUS) in blocks:
            return [block, other]
    return []
