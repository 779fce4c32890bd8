"""The small languages that headers and tags share: robots directives, refresh, dates and language tags."""

import re
from enum import Flag, auto

from crawler.dates import date_or_none, to_seconds

MAX_REFRESH_SECONDS = 5
MAX_SECONDS_AHEAD = 86_400  # for a date whose time zone is missing or wrong

_WITH_VALUES = {"max-snippet", "max-image-preview", "max-video-preview", "unavailable_after"}
_LANGUAGE_TAG = re.compile(r"[a-z]{2,3}(?:-[a-z0-9]{2,8}){0,3}")
_NO_LANGUAGE = {"und", "mul", "zxx"}
_REFRESH = re.compile(r"\s*(\d{0,9})(?:\.[\d.]*)?(?:\s*[;,]|\s)\s*(?:url\s*=\s*)?(.*)", re.I | re.S)


class Directive(Flag):
    NOINDEX = auto()
    NOFOLLOW = auto()


_MEANINGS = {
    "noindex": Directive.NOINDEX,
    "nofollow": Directive.NOFOLLOW,
    "none": Directive.NOINDEX | Directive.NOFOLLOW,
}


def robots_directives(value: str, token: str) -> Directive:
    """What a meta tag's content or one X-Robots-Tag header tells the robot named `token`."""
    words: set[str] = set()
    for_us = True
    for part in value.lower().replace(";", ",").split(","):
        name, colon, rest = (text.strip() for text in part.partition(":"))
        if colon and (name in _WITH_VALUES or " " in name):
            after_the_value = rest.split()[1:]
            part = " ".join([name, *after_the_value])
        elif colon:
            for_us = is_for_us(name, token)
            part = rest.partition(":")[0]
        if for_us:
            words.update(part.split())
    directives = Directive(0)
    for word in words & _MEANINGS.keys():
        directives |= _MEANINGS[word]
    return directives


def is_for_us(name: str, token: str) -> bool:
    return name in ("robots", "*", "googlebot", token)


def refresh_target(content: str) -> str | None:
    """The reference that a refresh goes to, if it does so soon enough to be a redirect."""
    found = _REFRESH.fullmatch(content.strip())
    if not found or int(found[1] or 0) > MAX_REFRESH_SECONDS:
        return None
    target = found[2].strip()
    if target.startswith(("'", '"')):
        quote = target[0]
        target = target[1:].partition(quote)[0]
    return target or None


def language_tag(text: str) -> str | None:
    """In lower case, if it has a tag's form."""
    tag = text.strip().lower().replace("_", "-")
    return tag if _LANGUAGE_TAG.fullmatch(tag) and tag not in _NO_LANGUAGE else None


def plausible_date(text: str | None, now: float) -> str | None:
    date = date_or_none(text)
    if date and date >= "1990" and to_seconds(date) <= now + MAX_SECONDS_AHEAD:
        return date
    return None
