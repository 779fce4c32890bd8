"""robots.txt by RFC 9309, and as Google reads it where that is silent.

Protego, the usual parser, takes `?`, `&` and `+` for their escapes, and picks groups by prefix. Unlike Google,
this parser takes `%62` for the letter, as the RFC says, and ends a run of `User-agent` lines at `Crawl-delay`.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from w3lib.encoding import html_to_unicode

from crawler.urls.normalise import escape_bytes, normalise_escapes

TOKEN = "sitemap-crawl"
GOOGLEBOT = "googlebot"
MAX_BYTES = 512 << 10

# The groups are named as the members of `_Field`.
_FIELD = re.compile(
    r"(?:(?P<USER_AGENT>user[- ]?agent)|(?P<ALLOW>allow)|(?P<DISALLOW>dis?s?all?[oa]w|diasllow)"
    r"|(?P<CRAWL_DELAY>crawl[- ]delay))(?:\s*:|\s)\s*",
    re.I,
)
_SITEMAP_LINE = re.compile(r"site-?map\s*:\s*(\S+).*", re.I)
_AGENT = re.compile(r"\*(?!\S)|[\w-]+")
_KEY_LENGTH = 6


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
        if found := _FIELD.match(line):
            yield _Field[str(found.lastgroup)], line[found.end() :]


def _lines(body: bytes) -> Iterator[str]:
    if len(body) > MAX_BYTES:
        body = body[:MAX_BYTES].rpartition(b"\n")[0]
    _, text = html_to_unicode("text/plain; charset=utf-8", body)
    for line in re.split(r"[\r\n]+", text.lstrip("\ufffd")):
        without_comment = line.partition("#")[0].strip()
        yield without_comment[:20_000].rstrip()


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
        rule = _indexed(self.rules).best_match(path.replace("*", "%2A").replace("$", "%24"))
        return f"{_Field.DISALLOW}: {rule.value}" if rule and not rule.allows else None


class _Rule(NamedTuple):
    """The greatest wins: the longest, and Allow in a tie."""

    length: int
    allows: bool
    value: str
    glob: str


class _Index:
    """A file can hold 30,000 rules, so they are not all tried. Each is filed under the rarest piece of its text."""

    def __init__(self, text: str) -> None:
        rules = set(_rules_in(text))
        uses = Counter(key for rule in rules for key in _keys_of(rule))
        self._by_key: dict[str, list[_Rule]] = defaultdict(list)
        for rule in rules:
            rarest = min(_keys_of(rule), key=lambda key: (uses[key], -len(key)), default="")
            self._by_key[rarest].append(rule)
        self._key_lengths = set(map(len, self._by_key))

    def best_match(self, path: str) -> _Rule | None:
        pieces = {path[start : start + length] for length in self._key_lengths for start in range(len(path))}
        rules = (rule for key in pieces & self._by_key.keys() for rule in self._by_key[key])
        return max((rule for rule in rules if fnmatchcase(path, rule.glob)), default=None)


_indexed = lru_cache(maxsize=4)(_Index)


def _rules_in(text: str) -> Iterator[_Rule]:
    for field, value in _fields(text.split("\n")):
        if field is _Field.CRAWL_DELAY or not value:
            continue
        yield _rule(field, value)
        folder, _, name = value.rpartition("/")
        if field is _Field.ALLOW and name.startswith("index.htm"):
            yield _rule(field, f"{folder}/$")


def _rule(field: _Field, value: str) -> _Rule:
    """In the value, `*` is any text and a final `$` is the path's end. Its glob is escaped as the crawl's URLs are."""
    path, mark, query = normalise_escapes(value.removesuffix("$")).replace("$", "%24").partition("?")
    glob = (path + mark + query.replace("'", "%27")).replace("?", "[?]")
    ending = "" if value.endswith("$") else "*"
    return _Rule(len(escape_bytes(value.encode())), field is _Field.ALLOW, value, glob + ending)


def _keys_of(rule: _Rule) -> Iterator[str]:
    """Texts that every matching path contains."""
    for literal in filter(None, rule.glob.replace("[?]", "?").split("*")):
        for start in range(max(len(literal) - _KEY_LENGTH, 0) + 1):
            yield literal[start : start + _KEY_LENGTH]
