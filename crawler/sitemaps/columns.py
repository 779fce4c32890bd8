"""What the columns of a table, or the keys of a JSON row, mean for an entry."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from crawler.sitemaps.entry import EntryLike

# For each field, the names that stand for it, most usual first.
_NAMES = {
    "url": ("url", "loc", "address", "urls", "pageurl|permalink|uri", "link", "location", "page|toppages"),
    "modified": ("lastmod", "modified", "lastmodified", "(?!.*by$).*(modifi|lastmod|update|lastchange).*", "date"),
    "priority": ("priority",),
    "changefreq": ("changefreq(uency)?", "(update)?frequency"),
    "lang": ("lang", "hreflang"),
    "listed": ("listed",),
    "alternate": ("alternates?",),
    "videos": ("videos?",),
    "news": ("news",),
}
_IMAGES = re.compile(r"images?(urls?|loc)?\d*")
_NO_VALUE = {"", "-", "n/a", "#n/a", "na", "null", "none", "nan", "\\n", "0000-00-00", "0000-00-00 00:00:00"}
_TRUTH = dict.fromkeys(("true", "yes", "y", "1", "wahr", "vrai"), True)
_TRUTH |= dict.fromkeys(("false", "no", "n", "0", "falsch", "faux"), False)


@lru_cache(maxsize=64)
def columns_of(names: tuple[str, ...]) -> dict[str, list[int]]:
    """Where each field stands. Only images may have several columns."""
    plain = [re.sub(r"\(.*\)|[^a-z0-9]", "", name.lower()) for name in names]
    columns = {"images": [at for at, name in enumerate(plain) if _IMAGES.fullmatch(name)]}
    for field, patterns in _NAMES.items():
        fitting = (at for pattern in patterns for at, name in enumerate(plain) if re.fullmatch(pattern, name))
        columns[field] = [at for at in fitting if field != "modified" or "freq" not in plain[at]][:1]
    return {field: places for field, places in columns.items() if places}


def entry_of(names: tuple[str, ...], values: list[Any]) -> EntryLike | None:
    """An unchecked entry; None for a row of `crawler export` that is not listed. Raises ValueError."""
    fields: dict[str, Any] = {}
    for field, places in columns_of(names).items():
        found = [_value(field, values[at]) for at in places if at < len(values)]
        fields[field] = (
            [image for cell in found for image in _images(cell)] if field == "images" else next(iter(found), None)
        )
    if (listed := fields.pop("listed", None)) is not None:
        if str(listed).lower() not in _TRUTH:
            raise ValueError(f"listed is {listed!r}, not true or false")
        if not _TRUTH[str(listed).lower()]:
            return None
    if isinstance(priority := fields.get("priority"), str):
        priority = priority.replace(",", ".")
        fields["priority"] = float(priority[:-1]) / 100 if re.fullmatch(r"\d+(\.\d+)? ?%", priority) else priority
    if isinstance(alternates := fields.get("alternate"), Mapping):
        fields["alternate"] = {tag: entry_of_json(entry) for tag, entry in alternates.items()}
    return fields


def entry_of_json(row: Any) -> Any:
    return entry_of(tuple(row), list(row.values())) if isinstance(row, Mapping) else row


def _value(field: str, value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = value.strip().removeprefix("'")
    is_nauruan = field == "lang" and text.lower() == "na"
    return None if text.lower() in _NO_VALUE and not is_nauruan else text


def _images(cell: Any) -> list[Any]:
    if isinstance(cell, str):
        return re.split(r"[\s,;|]+(?=https?://)", cell)
    return cell if isinstance(cell, list) else [] if cell is None else [cell]
