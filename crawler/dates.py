"""Dates as people and servers write them, and the two spellings that a sitemap takes."""

import re
from datetime import UTC, date, datetime, timedelta, timezone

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
_ZONES = {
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
}
_ZONES |= {"mdt": -6, "mst": -7, "pdt": -7, "pst": -8}

_ISO = re.compile(r"\d{4}-?\d\d-?\d\d(?P<time>[T ]\d\d(?!\.).*)?")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+")
_TIME = re.compile(
    r"(?:,?\s+(?:at\s+)?|t)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?"
    r"\s*(?P<half>[ap]\.?m\.?)?\s*(?P<zone>[a-z]{1,4})?\s*(?P<offset>[+-]\d\d?(?::?\d\d)?)?(?:\s*(?:utc|[(\[](?P<note>.*)[)\]]))?"
)


def normalise_date(value: date | datetime | str) -> str:
    """`YYYY-MM-DD`, or `YYYY-MM-DDThh:mm:ssZ` if there is a time. No zone means UTC. Raises ValueError."""
    if isinstance(value, str):
        value = _parse(value.strip())
    if isinstance(value, datetime):
        try:
            moment = value.astimezone(UTC) if value.tzinfo else value
        except OverflowError:
            raise ValueError(f"{value} is out of range") from None
        return moment.replace(microsecond=0, tzinfo=None).isoformat() + "Z"
    if isinstance(value, date):
        return value.isoformat()
    raise ValueError(f"{value!r} is not a date")


def date_or_none(text: str | None) -> str | None:
    """Normalised, for text from a site, where a bad date is no error."""
    if not text or len(text) >= 100:
        return None
    try:
        return normalise_date(text)
    except ValueError:
        return None


def format_time(seconds: float) -> str:
    return normalise_date(datetime.fromtimestamp(seconds, UTC))


def to_seconds(normalised: str) -> float:
    """The time of a date that `normalise_date` returned."""
    return datetime.fromisoformat(normalised).replace(tzinfo=UTC).timestamp()


class _Ambiguous(ValueError):
    pass


def _parse(text: str) -> date:
    if iso := _ISO.fullmatch(text):
        try:
            return datetime.fromisoformat(text) if iso["time"] else date.fromisoformat(text)
        except ValueError:
            pass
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
    if time["half"]:
        if hour > 12:
            raise ValueError(text)
        hour = hour % 12 + (12 if time["half"].startswith("p") else 0)
    offset = timedelta(hours=_ZONES[time["zone"] or ("utc" if time["offset"] or not time["note"] else time["note"])])
    if time["offset"]:
        digits = time["offset"][1:].replace(":", "")
        hours, minutes = (digits[:-2], digits[-2:]) if len(digits) > 2 else (digits, "0")
        offset = timedelta(hours=int(hours), minutes=int(minutes)) * (-1 if time["offset"][0] == "-" else 1)
    return datetime(
        day.year, day.month, day.day, hour, int(time["minute"]), int(time["second"] or 0), 0, timezone(offset)
    )


def _day(text: str) -> date:
    first, second, third = re.split(r"[\s,./-]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text).strip(" ,."))
    if len(first) == 4 and first.isdigit():
        return date(int(first), _month(second), int(third))
    if first.isalpha():
        return date(_year(third), _month(first), int(second))
    if second.isalpha() or text.count(".") >= 2:  # nobody writes month.day.year
        if second.isdigit() and len(third) == 2:  # 25.01.31 is year first in some countries
            raise _Ambiguous
        return date(_year(third), _month(second), int(first))
    one, two = int(first), int(second)
    if two > 12 or (one == two and len(third) == 4):
        return date(_year(third), one, two)
    if one > 12 and len(third) == 4:
        return date(_year(third), two, one)
    raise _Ambiguous


def _month(text: str) -> int:
    if text.isdigit():
        return int(text)
    (month,) = [number for number, name in enumerate(_MONTHS, 1) if len(text) >= 3 and name.startswith(text)]
    return month


def _year(text: str) -> int:
    if len(text) == 2:
        return int(text) + (2000 if int(text) < 70 else 1900)
    if len(text) != 4:
        raise ValueError(text)
    return int(text)
