"""Matching a path against many robots.txt patterns at once: `*` is any text, and a final `$` is the path's end.

A file can hold 30,000 patterns, so they are never tried one by one. Each is filed under a rare piece of its text, and
those that share a piece run together.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

_KEY_LENGTH = 6
_START = "\n"  # in no path


class Wildcards:
    def __init__(self, patterns: Sequence[str]) -> None:
        uses = Counter(key for pattern in patterns for key in _keys_of(pattern))
        groups: dict[str, dict[int, str]] = defaultdict(dict)
        for place, pattern in enumerate(patterns):
            rarest = min(_keys_of(pattern), key=lambda key: (uses[key], -len(key)), default="")
            groups[rarest][place] = pattern
        self._automata = {key: _Automaton(group) for key, group in groups.items()}
        self._key_lengths = {len(key) for key in groups}

    def last_match(self, path: str) -> int | None:
        """The place of the last pattern that matches."""
        pieces = {path[start : start + length] for length in self._key_lengths for start in range(len(path))}
        places = (self._automata[key].last_match(path) for key in pieces & self._automata.keys())
        return max((place for place in places if place is not None), default=None)


def _keys_of(pattern: str) -> Iterator[str]:
    """Texts that every matching path contains."""
    for literal in filter(None, pattern.removesuffix("$").split("*")):
        for start in range(max(len(literal) - _KEY_LENGTH, 0) + 1):
            yield literal[start : start + _KEY_LENGTH]


class _Automaton:
    """The shift-and algorithm. Each pattern's start, and each of its characters, is a state and has one bit."""

    def __init__(self, patterns: dict[int, str]) -> None:
        states: list[str] = []
        before_a_star = []
        self._places_by_end = {}
        for place, pattern in patterns.items():
            states.append(_START)
            for char in pattern[:-1] if pattern.endswith("$") else f"{pattern}*":
                if char == "*":
                    before_a_star.append(len(states) - 1)
                else:
                    states.append(char)
            self._places_by_end[len(states) - 1] = place
        self._before_a_star = _as_bits(before_a_star)
        self._ends = _as_bits(list(self._places_by_end))
        states_by_char = defaultdict(list)
        for state, char in enumerate(states):
            states_by_char[char].append(state)
        self._entered_by = {char: _as_bits(entered) for char, entered in states_by_char.items()}

    def last_match(self, path: str) -> int | None:
        active = self._entered_by[_START]
        for char in path:
            advanced = (active << 1) & self._entered_by.get(char, 0)
            active = advanced | (active & self._before_a_star)
            if not active:
                return None
        matched = active & self._ends
        return self._places_by_end.get(matched.bit_length() - 1)


def _as_bits(states: list[int]) -> int:
    """Through bytes, as setting the bits of a long number one by one takes quadratic time."""
    data = bytearray(max(states, default=0) // 8 + 1)
    for state in states:
        data[state // 8] |= 1 << state % 8
    return int.from_bytes(data, "little")
