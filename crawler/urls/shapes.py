"""What a URL says of its page by its spelling alone: that it is an action, repeats itself, or has a date."""

import re
from datetime import date, timedelta

from crawler.urls.normalise import folder_of, is_index_file
from crawler.urls.parameters import path_part

_ACTION = re.compile(r"^/cdn-cgi/|[?&]add-to-cart=")
_FOUR_TIMES = re.compile(r"((?:/[^/]*+)+?)\1{3}(?=/|$)")

_YEAR = r"(?:19|20|21)\d\d"
_MONTH = r"(?:1[0-2]|0?[1-9])"
_DAY = r"(?:3[01]|[12]\d|0?[1-9])"
_BREAK = r"(?:[-/._]|%2F)"
_SPELLINGS = [
    rf"(?P<year>{_YEAR}){_BREAK}(?P<month>{_MONTH})(?:{_BREAK}(?P<day>{_DAY}))?",
    rf"(?P<year>{_YEAR})(?P<month>1[0-2]|0[1-9])(?P<day>3[01]|[12]\d|0[1-9])?",
    rf"(?P<day>{_DAY}){_BREAK}(?P<month>{_MONTH}){_BREAK}(?P<year>{_YEAR})",
    rf"(?P<month>{_MONTH}){_BREAK}(?:(?P<day>{_DAY}){_BREAK})?(?P<year>{_YEAR})",
    rf"(?P<year>{_YEAR})-?W\d\d?",
    rf"(?:{_DAY}{_BREAK}[A-Za-z]+|(?<![A-Za-z])[A-Za-z]+{_BREAK}{_DAY}){_BREAK}(?P<year>{_YEAR})",
    rf"(?<=[/=])(?P<year>{_YEAR})(?=[/&?]|$)",
    r"(?<==)(?P<seconds>[12]\d{9})(?:\d{3})?",
]
_DATES = [re.compile(rf"(?<!\d){spelling}(?!\d)") for spelling in _SPELLINGS]
_may_be_dated = re.compile(rf"(?<!\d){_YEAR}|=[12]\d{{9}}").search
# The word for a month starts with this letter in most languages that URLs are written in.
_MONTH_PARAMETER = re.compile(rf"[?&_]m[a-z]*=({_MONTH})(?=&|$)", re.I)
_MID_YEAR = 6


def is_action(target: str) -> bool:
    """Whether a request would do something, rather than show a page."""
    return bool(_ACTION.search(target))


def repeated_segments(target: str) -> list[str]:
    """The segments that stand more than three times in a row, if any do."""
    found = _FOUR_TIMES.search(path_part(target))
    return found[1].split("/")[1:] if found else []


def paths_above(target: str) -> list[str]:
    """The paths that this one extends by more than a slash, and whose relative links lead elsewhere."""
    folder = folder_of(target)
    above = [folder[:end] for at, character in enumerate(folder) if character == "/" for end in (at, at + 1)]
    others = {"", folder}
    if path_part(target) == folder or is_index_file(target):
        others.add(folder.removesuffix("/"))
    return [path for path in above if path not in others]


def date_in(target: str) -> date | None:
    """The date in a URL, as exactly as the URL gives it."""
    matches = (spelling.search(target) for spelling in _DATES)
    match = next(filter(None, matches), None) if _may_be_dated(target) else None
    if match is None:
        return None
    parts = match.groupdict()
    if "seconds" in parts:
        return date(1970, 1, 1) + timedelta(seconds=int(parts["seconds"]))
    month = parts.get("month") or next(iter(_MONTH_PARAMETER.findall(target)), _MID_YEAR)
    first_of_month = date(int(parts["year"]), int(month), 1)
    return first_of_month + timedelta(days=int(parts.get("day") or 1) - 1)


def has_query_or_date(target: str) -> bool:
    return "?" in target or date_in(target) is not None
