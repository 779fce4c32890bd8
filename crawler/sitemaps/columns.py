"""What the columns of a table, or the keys of a JSON row, mean for an entry."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from crawler.sitemaps.entry import EntryLike, WholeGroup

# For each field, patterns for the names that stand for it, most usual first.
_NAMES = {
    "url": ("url", "loc", "address", "urls", "pageurl|permalink|uri", "link", "location", "page|toppages"),
    "modified": (
        "lastmod",
        "modified",
        "lastmodified",
        "(?!.*by$)(?!.*freq).*(modifi|lastmod|update|lastchange).*",  # not "updated by" or "update frequency"
        "date",
    ),
    "priority": ("priority",),
    "changefreq": ("changefreq(uency)?", "(update)?frequency"),
    "lang": ("lang", "hreflang"),
    "listed": ("listed",),
    "alternate": ("alternates?",),
    "videos": ("videos?",),
    "news": ("news",),
}
_OF_AN_EXPORT = frozenset({"listed", "reason"})
_IMAGES = re.compile(r"images?(urls?|loc)?\d*")
_IGNORED_IN_NAME = re.compile(r"\(.*\)|[^a-z0-9]")
_BETWEEN_URLS = re.compile(r"[\s,;|]+(?=https?://)")
_PERCENTAGE = re.compile(r"\d+(\.\d+)? ?%")
_NO_VALUE = {"", "-", "n/a", "#n/a", "na", "null", "none", "nan", "\\n", "0000-00-00", "0000-00-00 00:00:00"}
_TRUE = {"true", "yes", "y", "1", "wahr", "vrai"}
_FALSE = {"false", "no", "n", "0", "falsch", "faux"}


class Columns(NamedTuple):
    """The index of each field's column. Only images may have several."""

    single: dict[str, int]
    images: list[int]


@lru_cache(maxsize=64)
def columns_of(names: tuple[str, ...]) -> Columns:
    normalised = [_IGNORED_IN_NAME.sub("", name.lower()) for name in names]
    single = {}
    for field, patterns in _NAMES.items():
        index = _find_column(patterns, normalised)
        if index is not None:
            single[field] = index
    images = [index for index, name in enumerate(normalised) if _IMAGES.fullmatch(name)]
    return Columns(single, images)


def has_url_column(names: tuple[str, ...]) -> bool:
    return "url" in columns_of(names).single


def _find_column(patterns: tuple[str, ...], names: list[str]) -> int | None:
    for pattern in patterns:
        for index, name in enumerate(names):
            if re.fullmatch(pattern, name):
                return index
    return None


def entry_of(names: tuple[str, ...], cells: list[Any]) -> EntryLike | None:
    """An unchecked entry; None for a row of `crawler export` that is not listed. Raises ValueError."""
    fields = _fields_of(columns_of(names), cells)
    if not _is_listed(fields.pop("listed", None)):
        return None
    if isinstance(fields.get("priority"), str):
        fields["priority"] = _priority(fields["priority"])
    if isinstance(fields.get("alternate"), Mapping):
        alternates = {tag: entry_of_json(value) for tag, value in fields["alternate"].items()}
        fields["alternate"] = WholeGroup(alternates) if _OF_AN_EXPORT.issubset(names) else alternates
    return fields


def entry_of_json(value: Any) -> Any:
    if isinstance(value, dict):
        return entry_of(tuple(value), list(value.values()))
    return value


def _fields_of(columns: Columns, cells: list[Any]) -> dict[str, Any]:
    fields = {field: _value(field, cells[index]) for field, index in columns.single.items() if index < len(cells)}
    for index in columns.images:
        if index < len(cells):
            fields.setdefault("images", []).extend(_images(_value("images", cells[index])))
    return fields


def _value(field: str, cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    text = cell.strip().removeprefix("'")  # a spreadsheet's mark for text
    if field == "lang" and text.lower() == "na":  # Nauruan
        return text
    return None if text.lower() in _NO_VALUE else text


def _is_listed(value: Any) -> bool:
    if value is None or str(value).lower() in _TRUE:
        return True
    if str(value).lower() in _FALSE:
        return False
    raise ValueError(f"listed is {value!r}, not true or false")


def _priority(text: str) -> str | float:
    text = text.replace(",", ".")
    if _PERCENTAGE.fullmatch(text):
        return float(text.removesuffix("%")) / 100
    return text


def _images(value: Any) -> list[Any]:
    if value is None:
        return []
    if isinstance(value, str):
        return _BETWEEN_URLS.split(value)
    if isinstance(value, list):
        return value
    return [value]
