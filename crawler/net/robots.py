"""robots.txt by RFC 9309. Protego matches the paths; it picks groups by prefix, so they are picked here."""

import re

from protego import Protego

TOKEN = "sitemap-crawl"
MAX_BYTES = 512 << 10

_LINE = re.compile(r"\s*(user[- ]?agent|allow|dis?s?all?[oa]w|diasllow|crawl[- ]delay)(?:\s*:|\s)\s*(.*?)\s*", re.I)


def product_token(user_agent: str | None) -> str:
    """The name that robots.txt and robots tags know this User-Agent by."""
    found = re.search(r"compatible;\s*([\w-]+)", user_agent or "") or re.search(r"([\w-]+)", user_agent or "")
    return found[1].lower() if found else TOKEN


def rules_for(body: bytes, token: str) -> str:
    """The lines of the groups that name `token`, or else of those for every robot."""
    if len(body) > MAX_BYTES:
        body = body[:MAX_BYTES].rpartition(b"\n")[0]
    text = body.decode("utf-16" if body.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig", "replace")
    groups: dict[str, list[str]] = {}
    agents: set[str] = set()
    has_rules = False
    for line in re.split(r"[\r\n]+", text.lstrip("\ufffd")):
        if not (found := _LINE.fullmatch(line.partition("#")[0].strip()[:20_000])):
            continue
        field, value = found[1].lower(), found[2]
        if field.startswith("user"):
            if has_rules:
                agents, has_rules = set(), False
            name = re.match(r"\*(?!\S)|[\w-]*", value.lower())
            if name and name[0] in (token, "*"):
                agents.add(name[0])
                groups.setdefault(name[0], [])
        else:
            has_rules = True
            label = "Allow" if field == "allow" else "Crawl-delay" if field.startswith("crawl") else "Disallow"
            for agent in agents:
                groups[agent].append(f"{label}: {value}")
    return "\n".join(groups.get(token, groups.get("*", [])))


class Robots:
    """The rules that `rules_for` chose."""

    def __init__(self, rules: str = "") -> None:
        self.rules = rules
        self._parser = Protego.parse("User-agent: *\n" + rules)
        self.delay = self._parser.crawl_delay(TOKEN) or 0.0

    def allows(self, path: str) -> bool:
        return not self.rules or self._parser.can_fetch("http://host" + path, TOKEN)

    def rule_against(self, path: str) -> str | None:
        against = [rule for rule in self.rules.split("\n") if not Robots(rule).allows(path)]
        return max(against, key=len, default=None)
