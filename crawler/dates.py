"""Dates as people and servers write them, and the two forms that a sitemap takes."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone
from functools import lru_cache

_HOUR = 3600
_MONTHS = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
]
_ZONE_HOURS = {
    "z": 0,
    "ut": 0,
    "utc": 0,
    "gmt": 0,
    "bst": 1,
    "cet": 1,
    "cest": 2,
    "edt": -4,
    "est": -5,
    "cdt": -5,
    "cst": -6,
    "mdt": -6,
    "mst": -7,
    "pdt": -7,
    "pst": -8,
}

_ISO = re.compile(r"\d{4}-?\d\d-?\d\d(?P<time>[T ]\d\d(?!\.).*)?")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+")
_ORDINAL_SUFFIX = re.compile(r"(?<=\d)(st|nd|rd|th)\b")
_SEPARATOR = re.compile(r"[\s,./-]+")
_TIME = re.compile(
    r"""(?:,?\s+(?:at\s+)?|t)
    (?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?
    \s*(?P<am_pm>[ap]\.?m\.?)?
    \s*(?P<zone>[a-z]{1,4})?
    \s*(?:(?P<sign>[+-])(?P<offset_hours>\d\d?)(?::?(?P<offset_minutes>\d\d))?)?
    (?:\s*(?:utc|[(\[](?P<bracketed_zone>.*)[)\]]))?""",
    re.X,
)
DAY = 86_400
DOUBT_SECONDS = 7 * DAY
MAX_SECONDS_AHEAD = 86_400  # for a date whose time zone is missing or wrong


def normalise_date(value: date | datetime | str) -> str:
    """`YYYY-MM-DD`, or `YYYY-MM-DDThh:mm:ssZ` if there is a time. No zone means UTC. Raises ValueError."""
    if isinstance(value, str):
        return _normalise_text(value)
    if isinstance(value, datetime):
        try:
            moment = value.astimezone(UTC) if value.tzinfo else value
        except OverflowError:
            raise ValueError(f"{value} is out of range") from None
        return moment.replace(microsecond=0, tzinfo=None).isoformat() + "Z"
    if isinstance(value, date):
        return value.isoformat()
    raise ValueError(f"{value!r} is not a date")


@lru_cache(maxsize=4096)
def _normalise_text(text: str) -> str:
    return normalise_date(_parse(text.strip()))


def date_or_none(text: str | None) -> str | None:
    """The normalised date in text from a site, where a bad date is no error."""
    if not text or len(text) >= 100:
        return None
    try:
        return normalise_date(text)
    except ValueError:
        return None


def plausible_date(text: str | None, now: float) -> str | None:
    """As `date_or_none`, but also None for a date on which no page can have changed."""
    date = date_or_none(text)
    return date if date and date >= "1990" and to_seconds(date) <= now + MAX_SECONDS_AHEAD else None


def format_time(seconds: float) -> str:
    return normalise_date(datetime.fromtimestamp(seconds, UTC))


def to_seconds(normalised: str) -> float:
    """The time of a date that `normalise_date` returned."""
    return datetime.fromisoformat(normalised).replace(tzinfo=UTC).timestamp()


def has_passed(normalised: str | None, now: float) -> bool:
    return normalised is not None and to_seconds(normalised) < now


def is_too_early(normalised: str | None) -> bool:
    """Whether Google would refuse the date as a lastmod."""
    return normalised is not None and normalised < "1970"


def is_recent_change(changed_at: int | None, checked_at: int) -> bool:
    """A change may yet be undone until a check a week later finds it standing, however long the next check takes."""
    return changed_at is not None and checked_at - changed_at < DOUBT_SECONDS


def is_in_the_future(seconds: float, now: float) -> bool:
    """Whether a time is further ahead than an ordinary correction of the clock explains. Such a time is void."""
    return seconds > now + 300


def past_seconds(stored: str | None, now: float) -> float | None:
    """The time of a stored date. None if there is no date, or if a wrong clock put it in the future."""
    if stored is None or is_in_the_future(to_seconds(stored), now):
        return None
    return to_seconds(stored)


def is_the_present(normalised: str, now: float) -> bool:
    """Whether a date may be `now` itself, as a clock in some time zone would give it."""
    if "T" not in normalised:
        return format_time(now - 8 * _HOUR)[:10] <= normalised <= format_time(now + 14 * _HOUR)[:10]
    seconds_ahead = to_seconds(normalised) - now
    whole_hours = round(seconds_ahead / _HOUR)
    tolerance = 15 if whole_hours == 0 else 3
    return abs(whole_hours) <= 14 and abs(seconds_ahead - whole_hours * _HOUR) <= tolerance


class _Ambiguous(ValueError):
    pass


def _parse(text: str) -> date:
    if iso := _ISO.fullmatch(text):
        with suppress(ValueError):
            return datetime.fromisoformat(text) if iso["time"] else date.fromisoformat(text)
    try:
        return _parse_words(_WEEKDAY.sub("", text.lower()))
    except _Ambiguous:
        raise ValueError(f"the date {text!r} can be read in two ways; write it as YYYY-MM-DD") from None
    except (ValueError, KeyError, OverflowError):
        raise ValueError(f"{text!r} is not a date; write it as YYYY-MM-DD") from None


def _parse_words(text: str) -> date:
    time = _TIME.search(text)
    if not time:
        return _day(text)
    day = _day(f"{text[: time.start()]} {text[time.end() :]}")
    hour = int(time["hour"])
    if time["am_pm"]:
        if hour > 12:
            raise ValueError(time[0])
        hour = hour % 12 + (12 if time["am_pm"].startswith("p") else 0)
    second = int(time["second"] or 0)
    return datetime(day.year, day.month, day.day, hour, int(time["minute"]), second, tzinfo=_zone(time))


def _zone(time: re.Match[str]) -> timezone:
    """An offset outranks a zone's name, as in `GMT+0200 (CEST)`."""
    if time["zone"] and time["zone"] not in _ZONE_HOURS:
        raise ValueError(time["zone"])
    if time["sign"]:
        offset = timedelta(hours=int(time["offset_hours"]), minutes=int(time["offset_minutes"] or 0))
        return timezone(-offset if time["sign"] == "-" else offset)
    name = time["zone"] or time["bracketed_zone"] or "utc"
    return timezone(timedelta(hours=_ZONE_HOURS[name]))


def _day(text: str) -> date:
    first, second, third = _SEPARATOR.split(_ORDINAL_SUFFIX.sub("", text).strip(" ,."))
    if len(first) == 4 and first.isdigit():
        return date(int(first), _month(second), int(third))
    if first.isalpha():
        return date(_year(third), _month(first), int(second))
    if second.isalpha() or text.count(".") >= 2:  # nobody writes month.day.year
        if second.isdigit() and len(third) == 2:  # 25.01.31 is year first in some countries
            raise _Ambiguous
        return date(_year(third), _month(second), int(first))
    # In 1/31/2025 and 31/1/2025, only the numbers can tell the month from the day.
    has_full_year = len(third) == 4
    if int(second) > 12 or (int(first) == int(second) and has_full_year):
        return date(_year(third), month=int(first), day=int(second))
    if int(first) > 12 and has_full_year:
        return date(_year(third), month=int(second), day=int(first))
    raise _Ambiguous


def _month(text: str) -> int:
    if text.isdigit():
        return int(text)
    for number, name in enumerate(_MONTHS, 1):
        if len(text) >= 3 and name.startswith(text):
            return number
    raise ValueError(text)


def _year(text: str) -> int:
    if len(text) == 4:
        return int(text)
    if len(text) != 2:
        raise ValueError(text)
    century = 2000 if int(text) < 70 else 1900
    return century + int(text)
