"""robots.txt by RFC 9309. Protego matches the paths; it picks groups by prefix, so they are picked here."""

import re
from collections.abc import Iterator
from enum import StrEnum

from protego import Protego
from w3lib.encoding import html_to_unicode

TOKEN = "sitemap-crawl"
GOOGLEBOT = "googlebot"
MAX_BYTES = 512 << 10

_LINE = re.compile(r"\s*(user[- ]?agent|allow|dis?s?all?[oa]w|diasllow|crawl[- ]delay)(?:\s*:|\s)\s*(.*?)\s*", re.I)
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
        yield without_comment[:20_000]


def _field_named(name: str) -> _Field:
    if name.startswith("user"):
        return _Field.USER_AGENT
    if name.startswith("crawl"):
        return _Field.CRAWL_DELAY
    return _Field.ALLOW if name == "allow" else _Field.DISALLOW


class Robots:
    """The rules that `rules_for` chose."""

    def __init__(self, rules: str = "", file: bytes = b"") -> None:
        self.rules = rules
        self.file = file  # the whole of it, if it has just been fetched
        self._parser = Protego.parse("User-agent: *\n" + rules)
        self.delay = self._parser.crawl_delay(TOKEN) or 0.0

    def allows(self, path: str) -> bool:
        return not self.rules or self._parser.can_fetch("http://host" + path, TOKEN)

    def rule_against(self, path: str) -> str | None:
        against = [rule for rule in self.rules.split("\n") if not Robots(rule).allows(path)]
        return max(against, key=len, default=None)
