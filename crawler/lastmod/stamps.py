"""Stamps: blocks that differ from one request to the next only in their digits, such as a counter or a clock."""

import re
from collections import defaultdict
from collections.abc import Iterable
from zlib import crc32

_DIGITS = b"0123456789"
_MINUTES = re.compile(rb"\d:([0-5]\d)")
_WORD = re.compile(r"[^\W\d]{2}")


def lone_shapes(blocks: Iterable[bytes]) -> dict[int, bytes]:
    """The blocks with digits, by their shape: a hash without the digits, and with the words before a bare number.

    A shape that two blocks share is left out, as to remember it would hide a change in the other.
    """
    by_shape: dict[int, list[bytes]] = defaultdict(list)
    label = b""
    for block in blocks:
        masked = block.translate(None, _DIGITS)
        if _WORD.search(masked[:200].decode(errors="ignore")):
            label = masked
            shape = crc32(masked)
        else:  # a bare number that is a counter in one place is a price in another
            shape = crc32(masked, crc32(label + b":"))
        if masked != block:
            by_shape[shape].append(block)
    return {shape: found[0] for shape, found in by_shape.items() if len(found) == 1}


def tells_the_time(block: bytes, now: float) -> bool:
    """To within a minute, in any time zone. Two requests in a row seldom show that a clock differs."""
    found = _MINUTES.search(block)
    if not found:
        return False
    minutes_behind = (int(now // 60) - int(found[1])) % 30
    return minutes_behind in (0, 1, 29)
