"""The protocol's rules for each field. Every check returns the value as it is written, or raises ValueError."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, is_dataclass
from functools import lru_cache
from typing import Any

from crawler.dates import normalise_date
from crawler.text import NOT_XML
from crawler.urls.normalise import MAX_LENGTH, MIN_LENGTH, resolve, without_credentials

MAX_IMAGES = 1000
MAX_VIDEO_TITLE = 100
CHANGEFREQS = ("always", "hourly", "daily", "weekly", "monthly", "yearly", "never")

Check = Callable[[Any], Any]

_EMPTY: tuple[object, ...] = (None, "", (), [], {})
# A URL that resolving would leave as it is. Most are, and matching takes a fifth of the time.
_PLAIN_URL = re.compile(
    r"""https?://
    (?:[a-z0-9]+(?:-[a-z0-9]+)*\.)+[a-z]+  # no address, port or punycode
    (?:/(?!\.)[\w.~!$&()*+,;=:@-]*)+       # no dot segment or escape
    (?:\?[\w.~!$&()*+,;=:@/-]+)?""",
    re.X | re.A,
)
_LANGUAGE_TAG = re.compile(r"([a-z]{2})(?:[-_]([a-z]{4}))?(?:[-_]([a-z]{2}))?")
# The IANA registry has these, but ISO 3166-1 assigns them to no country.
_NOT_COUNTRIES = re.compile(r"AA|EU|EZ|UN|UK|ZZ|Q[M-Z]|X[A-JL-Z]")


def check_url(value: Any) -> str:
    if type(value) is str and _PLAIN_URL.fullmatch(value):
        url: str | None = value
    else:
        url = resolve(value) if isinstance(value, str) and "://" in value else None
    if not url:
        raise ValueError(f"{without_credentials(str(value))[:200]!r} is not an absolute http(s) URL")
    if not MIN_LENGTH <= len(url) <= MAX_LENGTH:
        raise ValueError(f"the URL {url[:60]} has {len(url):,} characters, not {MIN_LENGTH} to {MAX_LENGTH:,}")
    return url


@lru_cache(maxsize=1024)
def normalise_language(tag: str) -> str | None:
    """An hreflang tag in its usual case, such as `en-US` for `en_us`; None if search engines would not accept it."""
    import langcodes  # slow to load, and most sites have no alternates

    text = tag.strip().lower()
    if text.replace("_", "-") == "x-default":
        return "x-default"
    found = _LANGUAGE_TAG.fullmatch(text)
    if not found:
        return None
    language = found[1]
    script = (found[2] or "").title()
    region = (found[3] or "").upper()
    normalised = "-".join(subtag for subtag in (language, script, region) if subtag)
    if _NOT_COUNTRIES.fullmatch(region) or not langcodes.tag_is_valid(normalised):
        return None
    return normalised


def check_language(value: Any) -> str:
    tag = normalise_language(value) if isinstance(value, str) else None
    if not tag:
        raise ValueError(f"{value!r} is not a language tag such as en, pt-BR, zh-Hant or x-default")
    return tag


def _changefreq(value: Any) -> str:
    changefreq = str(value).strip().lower()
    if changefreq not in CHANGEFREQS:
        raise ValueError(f"changefreq is {value!r}, not one of {', '.join(CHANGEFREQS)}")
    return changefreq


def _number(name: str, least: int, greatest: int, kind: type[int] | type[float]) -> Check:
    noun = "whole number" if kind is int else "number"

    def check(value: Any) -> float:
        try:
            number = float(value)
        except (TypeError, ValueError, OverflowError):
            number = math.nan
        if isinstance(value, bool) or not least <= number <= greatest or kind(number) != number:
            raise ValueError(f"{name} is {value!r}, not a {noun} from {least} to {greatest:,}")
        return kind(abs(round(number, 6)))  # abs, for -0.0

    return check


def _text(name: str, longest: int) -> Check:
    def check(value: Any) -> str:
        text = NOT_XML.sub("", value).strip() if isinstance(value, str) else ""
        if not 0 < len(text) <= longest:
            raise ValueError(f"{name} must be text of 1 to {longest:,} characters")
        return text

    return check


def _yes_or_no(value: Any) -> bool:
    text = str(value).lower()
    if text not in ("true", "false", "yes", "no"):
        raise ValueError(f"{value!r} is neither yes nor no")
    return text in ("true", "yes")


def _many(name: str, check: Check, most: int) -> Check:
    def check_all(values: Any) -> list[Any]:
        if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
            values = [values]
        checked = [check(value) for value in values]
        if checked and isinstance(checked[0], str):
            checked = list(dict.fromkeys(checked))
        if len(checked) > most:
            raise ValueError(f"{len(checked):,} {name} are more than the {most:,} allowed")
        return checked

    return check_all


def _news_language(value: Any) -> str:
    tag = str(value).strip().lower().replace("_", "-")
    if not re.fullmatch("zh-cn|zh-tw|[a-z]{2,3}", tag):
        raise ValueError(f"the news language is {value!r}, not an ISO 639 code such as en, or zh-cn or zh-tw")
    return tag


def _check_record(what: str, value: Any, checks: Mapping[str, Check], needed: Iterable[str]) -> dict[str, Any]:
    """The fields of a dataclass or mapping that have a value, checked, in the order of `checks`."""
    if not isinstance(value, (dict, Mapping)):  # a dict is the usual case, and much quicker to tell
        if not is_dataclass(value):
            raise ValueError(f"{value!r:.200} is not {what}")
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    given = {name: item for name, item in value.items() if item not in _EMPTY}
    for name in given:
        if name not in checks:
            raise ValueError(f"{what} has no field {name!r}; its fields are {', '.join(checks)}")
    for name in needed:
        if name not in given:
            raise ValueError(f"{what} needs {name}")
    return {name: check(given[name]) for name, check in checks.items() if name in given}


# In the schema's order.
VIDEO_FIELDS: dict[str, Check] = {
    "thumbnail_loc": check_url,
    "title": _text("a video's title", MAX_VIDEO_TITLE),
    "description": _text("a video's description", 2048),
    "content_loc": check_url,
    "player_loc": check_url,
    "duration": _number("a video's duration", 1, 28_800, int),
    "expiration_date": normalise_date,
    "rating": _number("a video's rating", 0, 5, float),
    "view_count": _number("a video's view_count", 0, 10**15, int),
    "publication_date": normalise_date,
    "tags": _many("video tags", _text("a video's tag", 256), 32),
    "family_friendly": _yes_or_no,
    "requires_subscription": _yes_or_no,
    "uploader": _text("a video's uploader", 255),
    "live": _yes_or_no,
}
NEWS_FIELDS: dict[str, Check] = {
    "name": _text("the publication's name", 2048),
    "language": _news_language,
    "publication_date": normalise_date,
    "title": _text("the article's title", 2048),
}


def check_video(value: Any) -> dict[str, Any]:
    video = _check_record("a video", value, VIDEO_FIELDS, ("thumbnail_loc", "title", "description"))
    if "content_loc" not in video and "player_loc" not in video:
        raise ValueError("a video needs content_loc or player_loc")
    return video


def check_news(value: Any) -> dict[str, Any]:
    return _check_record("a news entry", value, NEWS_FIELDS, NEWS_FIELDS)


def _image(value: Any) -> str:
    if isinstance(value, Mapping):
        value = value.get("loc") or value.get("url")
    return check_url(value)


def _alternates(value: Any) -> list[tuple[str, Any]]:
    if not isinstance(value, Mapping):
        raise ValueError("alternate must map language tags to URLs or entries")
    return [(check_language(tag), alternate) for tag, alternate in value.items() if alternate is not None]


_ENTRY_FIELDS: dict[str, Check] = {
    "url": check_url,
    "modified": normalise_date,
    "priority": _number("priority", 0, 1, float),
    "changefreq": _changefreq,
    "lang": check_language,
    "alternate": _alternates,
    "images": _many("images", _image, MAX_IMAGES),
    "videos": _many("videos", check_video, 1000),
    "news": check_news,
}


def check_entry(value: Any) -> dict[str, Any]:
    """An entry's fields as JSON values. The entries in `alternate` are left for the caller to check."""
    if isinstance(value, str):
        return {"url": check_url(value)}
    return _check_record("an entry", value, _ENTRY_FIELDS, ("url",))
