"""Stamps: blocks that differ from one request to the next only in their digits, such as a counter or a clock."""

import re
from collections import Counter
from collections.abc import Iterable
from zlib import crc32

_DIGITS = b"0123456789"
_MINUTES = re.compile(rb"\d:([0-5]\d)")
_LEAST_LETTERS = 3


def shape_of(block: bytes) -> int:
    return crc32(block.translate(None, _DIGITS))


def lone_shapes(blocks: Iterable[bytes]) -> dict[int, bytes]:
    """The blocks with digits whose shape no other has. To remember a shared one would hide a change in the others."""
    with_digits = [block for block in blocks if block.translate(None, _DIGITS) != block]
    shapes = list(map(shape_of, with_digits))
    counts = Counter(shapes)
    return {shape: block for shape, block in zip(shapes, with_digits, strict=True) if counts[shape] == 1}


def has_words(block: bytes) -> bool:
    """A bare number that is a counter on one page may be a price on the next."""
    return sum(map(str.isalpha, block[:100].decode(errors="ignore"))) >= _LEAST_LETTERS


def tells_the_time(block: bytes, now: float) -> bool:
    """To within a minute, in any time zone. Two requests in a row seldom show that a clock differs."""
    found = _MINUTES.search(block)
    if not found:
        return False
    minutes_behind = (int(now // 60) - int(found[1])) % 30
    return minutes_behind in (0, 1, 29)
