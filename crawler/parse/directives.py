"""What a page tells robots not to do, and where it sends browsers by a refresh or a script."""

import re
from collections.abc import Container
from dataclasses import dataclass

from crawler.dates import date_or_none, has_passed
from crawler.parse.headers import Headers
from crawler.parse.markup import Base, Markup

_NOINDEX = {"noindex", "none"}
_NOFOLLOW = {"nofollow", "none"}
_WITH_VALUES = {"max-snippet", "max-image-preview", "max-video-preview", "unavailable_after"}
_COMMA_IN_A_DATE = re.compile(r"(unavailable_after\s*:\s*[a-z]+),|,(?=\s*\d+\b)")

_REFRESH = re.compile(r"\s*(\d{0,9})(?:\.[\d.]*)?(?:\s*[;,]|\s)\s*(?:url\s*=\s*)?(.*)", re.I | re.S)
_MAX_REFRESH_SECONDS = 5
_MAX_STUB_SCRIPT = 2000
_STRING = re.compile(r"""(["'`])(.*?)\1""")
_NAVIGATION = re.compile(r"\blocation(?:\.href)?\s*=(?!=)|\blocation\.(?:replace|assign)\(")
_CONDITION = re.compile(r"\bif\b|=>|[{?&|]")


@dataclass
class RobotsTags:
    noindex: str | None = None  # the tag or header that says so
    nofollow: bool = False
    unavailable_after: str | None = None  # if that is still to come


def robots_tags(markup: Markup, headers: Headers, token: str, now: float) -> RobotsTags:
    """What the meta tags and X-Robots-Tag headers tell the robot named `token`."""
    our_names = ("robots", "*", "googlebot", token)
    sources = [(f"X-Robots-Tag: {value}", value) for value in headers.getlist("x-robots-tag")]
    for name, content in markup.metas:
        if name in our_names:
            sources.append((f'<meta name="{name}" content="{content}">', content))
    tags = RobotsTags()
    for source, value in sources:
        words, expiry = _directives(value, our_names)
        if words & _NOINDEX or has_passed(expiry, now):
            tags.noindex = tags.noindex or source[:200]
        elif expiry:
            tags.unavailable_after = min(expiry, tags.unavailable_after or expiry)
        tags.nofollow |= bool(words & _NOFOLLOW)
    return tags


def _directives(value: str, our_names: Container[str]) -> tuple[set[str], str | None]:
    """The words that one tag or header has for us, and the time from which it makes the page noindex."""
    words: set[str] = set()
    expiries = []
    is_for_us = True
    for part in _COMMA_IN_A_DATE.sub(r"\1 ", value.lower()).replace(";", ",").split(","):
        before, colon, after = part.partition(":")
        if colon and len(before.split()) == 1 and before.strip() not in _WITH_VALUES:  # so it names a robot
            is_for_us = before.strip() in our_names
            before, _, after = after.partition(":")
        if not is_for_us or not before.strip():
            continue
        words.update(before.split(), after.split()[1:])  # the first word after a colon is a value
        date = date_or_none(" ".join(word for word in after.split() if word not in _NOINDEX | _NOFOLLOW))
        if date and before.split()[-1] == "unavailable_after":
            expiries.append(date if "T" in date else f"{date}T23:59:59Z")  # a day lasts to its end
    return words, min(expiries, default=None)


def refresh_url(content: str, base: Base) -> str | None:
    """Where a refresh leads, if it does so soon enough to be a redirect."""
    found = _REFRESH.fullmatch(content.strip())
    if not found or int(found[1] or 0) > _MAX_REFRESH_SECONDS:
        return None
    target = found[2].strip()
    if target.startswith(("'", '"')):
        quote = target[0]
        target = target[1:].partition(quote)[0]
    return base.resolve(target) if target else None


def is_instant(refresh: str) -> bool:
    found = _REFRESH.fullmatch(refresh.strip())
    return found is not None and not int(found[1] or 0)


def meta_refresh(markup: Markup, base: Base) -> str | None:
    """Where a meta refresh leads. One inside <noscript> counts if a script sends all other browsers to the same URL."""
    url = refresh_url(markup.refresh or markup.noscript_refresh, base)
    if url is None or markup.refresh:
        return url
    by_script = (base.resolve(target) for script in markup.scripts for target in script_targets(script))
    return url if url in by_script else None


def script_targets(script: str) -> list[str]:
    """The strings of a short script that sends every browser on unconditionally. One of them says where."""
    if len(script) > _MAX_STUB_SCRIPT:
        return []
    code = _STRING.sub("", script)
    navigation = _NAVIGATION.search(code)
    if navigation is None or _CONDITION.search(code, 0, navigation.start()):
        return []
    return [text.replace("\\/", "/") for _, text in _STRING.findall(script)]
