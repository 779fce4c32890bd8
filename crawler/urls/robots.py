"""robots.txt by RFC 9309, and as Google reads it where that is silent.

Protego, the usual parser, takes `?`, `&` and `+` for their escapes, and picks groups by prefix. Unlike Google,
this parser takes `%62` for the letter, as the RFC says, and ends a run of `User-agent` lines at `Crawl-delay`.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from w3lib.encoding import html_to_unicode

from crawler.urls.normalise import escape_bytes, normalise_escapes

TOKEN = "sitemap-crawl"
GOOGLEBOT = "googlebot"
MAX_BYTES = 512 << 10

_LINE = re.compile(r"(user[- ]?agent|allow|dis?s?all?[oa]w|diasllow|crawl[- ]delay)(?:\s*:|\s)\s*(.*)", re.I)
_SITEMAP_LINE = re.compile(r"site-?map\s*:\s*(\S+).*", re.I)
_AGENT = re.compile(r"\*(?!\S)|[\w-]+")

_KEY_LENGTH = 6
_START = "\n"  # in no path


class _Field(StrEnum):
    USER_AGENT = "User-agent"
    ALLOW = "Allow"
    DISALLOW = "Disallow"
    CRAWL_DELAY = "Crawl-delay"


def product_token(user_agent: str | None) -> str:
    """The name that robots.txt and robots tags know this User-Agent by."""
    text = user_agent or ""
    found = re.search(r"compatible;\s*([\w-]+)", text) or re.search(r"([\w-]+)", text)
    return found[1].lower() if found else TOKEN


def rules_for(body: bytes, token: str) -> str:
    """The lines of the groups that name `token`, or else of those for every robot."""
    groups: dict[str, list[str]] = {}
    agents: set[str] = set()
    has_rules = False
    for field, value in _fields(_lines(body)):
        if field is not _Field.USER_AGENT:
            has_rules = True
            for agent in agents:
                groups[agent].append(f"{field}: {value}")
            continue
        if has_rules:
            agents = set()
            has_rules = False
        name = _AGENT.match(value.lower())
        if name and name[0] in (token, "*"):
            agents.add(name[0])
            groups.setdefault(name[0], [])
    return "\n".join(groups.get(token, groups.get("*", [])))


def sitemaps_in(body: bytes) -> list[str]:
    """The URLs of the Sitemap lines, as they are written."""
    return [found[1] for line in _lines(body) if (found := _SITEMAP_LINE.fullmatch(line))]


def _fields(lines: Iterable[str]) -> Iterator[tuple[_Field, str]]:
    for line in lines:
        if found := _LINE.fullmatch(line):
            yield _field_named(found[1].lower()), found[2]


def _lines(body: bytes) -> Iterator[str]:
    if len(body) > MAX_BYTES:
        body = body[:MAX_BYTES].rpartition(b"\n")[0]
    _, text = html_to_unicode("text/plain; charset=utf-8", body)
    for line in re.split(r"[\r\n]+", text.lstrip("\ufffd")):
        without_comment = line.partition("#")[0].strip()
        yield without_comment[:20_000].rstrip()


def _field_named(name: str) -> _Field:
    if name.startswith("user"):
        return _Field.USER_AGENT
    if name.startswith("crawl"):
        return _Field.CRAWL_DELAY
    return _Field.ALLOW if name == "allow" else _Field.DISALLOW


@dataclass(frozen=True)
class Robots:
    rules: str = ""  # from `rules_for`
    file: bytes = b""  # the whole of it, if it has just been fetched

    @property
    def delay(self) -> float:
        """The last Crawl-delay that is a number of seconds."""
        delay = 0.0
        for field, value in _fields(self.rules.split("\n")):
            with suppress(ValueError):
                if field is _Field.CRAWL_DELAY and 0 <= float(value) < math.inf:
                    delay = float(value)
        return delay

    def allows(self, path: str) -> bool:
        return self.rule_against(path) is None

    def rule_against(self, path: str) -> str | None:
        rules, wildcards = _compiled(self.rules)
        place = wildcards.last_match(path.replace("*", "%2A").replace("$", "%24"))
        if place is None or rules[place].field is _Field.ALLOW:
            return None
        return f"{_Field.DISALLOW}: {rules[place].value}"


class _Rule(NamedTuple):
    field: _Field
    value: str

    @property
    def precedence(self) -> tuple[int, bool]:
        """The longest wins, and Allow wins a tie."""
        return len(escape_bytes(self.value.encode())), self.field is _Field.ALLOW

    @property
    def pattern(self) -> str:
        """The value, escaped as the crawl's own URLs are."""
        text = self.value.removesuffix("$")
        path, mark, query = normalise_escapes(text).replace("$", "%24").partition("?")
        return path + mark + query.replace("'", "%27") + self.value[len(text) :]


@lru_cache(maxsize=4)
def _compiled(text: str) -> tuple[list[_Rule], "Wildcards"]:
    rules = sorted(dict.fromkeys(_rules_in(text)), key=lambda rule: rule.precedence)
    return rules, Wildcards([rule.pattern for rule in rules])


def _rules_in(text: str) -> Iterator[_Rule]:
    for field, value in _fields(text.split("\n")):
        if field is _Field.CRAWL_DELAY or not value:
            continue
        yield _Rule(field, value)
        folder, _, name = value.rpartition("/")
        if field is _Field.ALLOW and name.startswith("index.htm"):
            yield _Rule(field, f"{folder}/$")


class Wildcards:
    """Matches a path against many patterns at once: `*` is any text, and a final `$` is the path's end.

    A file can hold 30,000 patterns, so they are never tried one by one. Each is filed under a rare piece of its text,
    and those that share a piece run together.
    """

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
    """It goes through bytes, as setting the bits of a long number one by one takes quadratic time."""
    data = bytearray(max(states, default=0) // 8 + 1)
    for state in states:
        data[state // 8] |= 1 << state % 8
    return int.from_bytes(data, "little")
