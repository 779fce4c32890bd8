"""robots.txt by RFC 9309, and as Google reads it where that is silent.

Protego, the usual parser, takes `?`, `&` and `+` for their escapes, and picks groups by prefix.
"""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from w3lib.encoding import html_to_unicode

from crawler.urls.normalise import escape_bytes, normalise_escapes
from crawler.urls.wildcards import Wildcards

TOKEN = "sitemap-crawl"
GOOGLEBOT = "googlebot"
MAX_BYTES = 512 << 10

_LINE = re.compile(r"(user[- ]?agent|allow|dis?s?all?[oa]w|diasllow|crawl[- ]delay)(?:\s*:|\s)\s*(.*)", re.I)
_SITEMAP_LINE = re.compile(r"site-?map\s*:\s*(\S+).*", re.I)
_AGENT = re.compile(r"\*(?!\S)|[\w-]+")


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
    for field, value in _fields(body):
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
    """As they are written."""
    return [found[1] for line in _lines(body) if (found := _SITEMAP_LINE.fullmatch(line))]


def _fields(body: bytes) -> Iterator[tuple[_Field, str]]:
    for line in _lines(body):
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
        for field, value in _stored_fields(self.rules):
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
        """Escaped as the crawl's own URLs are."""
        text = self.value.removesuffix("$")
        path, mark, query = normalise_escapes(text).replace("$", "%24").partition("?")
        return path + mark + query.replace("'", "%27") + self.value[len(text) :]


@lru_cache(maxsize=4)
def _compiled(text: str) -> tuple[list[_Rule], Wildcards]:
    rules = sorted(dict.fromkeys(_rules_in(text)), key=lambda rule: rule.precedence)
    return rules, Wildcards([rule.pattern for rule in rules])


def _rules_in(text: str) -> Iterator[_Rule]:
    for field, value in _stored_fields(text):
        if field is _Field.CRAWL_DELAY or not value:
            continue
        yield _Rule(field, value)
        folder, _, name = value.rpartition("/")
        if field is _Field.ALLOW and name.startswith("index.htm"):
            yield _Rule(field, f"{folder}/$")


def _stored_fields(text: str) -> Iterator[tuple[_Field, str]]:
    for line in filter(None, text.split("\n")):
        name, _, value = line.partition(": ")
        yield _field_named(name.lower()), value
