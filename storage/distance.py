"""How far a URL is from a start page: levels of links, then hops by redirect or canonical on the last level.

Both are packed in one integer, so that the queue's index and a flat array can order them.
"""

MAX_HOPS = 20

_LEVEL = 32

START = _LEVEL


def depth_of(distance: int) -> int:
    return distance // _LEVEL


def hops_of(distance: int) -> int:
    return distance % _LEVEL


def one_hop_on(distance: int) -> int:
    return distance + 1


def one_level_down(distance: int) -> int:
    return (depth_of(distance) + 1) * _LEVEL
