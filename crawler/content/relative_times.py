"""Clocks, and times such as "3 days ago", which read differently each day though nothing has changed."""

# ruff: noqa: RUF001

import re
from functools import cache
from typing import NamedTuple


class _Language(NamedTuple):
    hints: str  # every phrase has one of these in it, and looking for them is far quicker than the pattern
    phrase: str  # AMOUNT stands for one or more numbers, each with its unit
    numbers: str = ""  # those that are written as words
    units: str = ""  # their stems


_ENGLISH = _Language(
    "ago|Ago|day|hour|ust now|ast week|ast month|ast year",
    r"(?:(?:about|over|almost|less than) )?AMOUNT (?:ago|left|remaining)|(?:ends|starts|expires) in AMOUNT"
    r"|today|yesterday|just now|moments ago|last (?:week|month|year)",
    r"(?:a )?few|an?|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve",
    r"sec|min|hour|hr|day|week|wk|month|mo|year|yr|[smhdwy]\b",
)
_SCANDINAVIAN = _Language(
    "sedan|siden|sidan|dag|går",
    r"(?:f[öo]r )?AMOUNT (?:sedan|siden|sidan)|i ?dag|i ?går",
    "ett?|en",
    "sek|min|tim|dag|veck|uge|uke|mån|år",
)
_LANGUAGES = {
    "de": _Language(
        "vor|Vor|eute|estern|erade eben",
        r"vor (?:etwa )?AMOUNT|heute|(?:vor)?gestern|gerade eben",
        "eine[mr]|wenigen|zwei|drei",
        "sek|min|stunde|std|tag|woche|monat|jahr",
    ),
    "es": _Language(
        "hace|Hace|hoy|Hoy|yer",
        r"hace (?:más de |casi )?AMOUNT|hace un momento|hoy|(?:ante)?ayer",
        "un[oa]?s?|dos|tres",
        "seg|min|hora|día|semana|mes|año",
    ),
    "fr": _Language(
        "l y a|ujourd|hier|Hier|instant",
        r"il y a (?:environ |(?:plus|moins) d(?:e |['’]))?AMOUNT|aujourd['’]hui|(?:avant-)?hier|à l['’]instant",
        "une?|quelques|deux|trois",
        r"sec|min|heure|jour|semaine|mois|an|[hj]\b",
    ),
    "it": _Language(
        "fa|ggi|eri", r"AMOUNT fa|oggi|ieri", "un[a'’]?|pochi|due|tre", "sec|min|or|giorn|settiman|mes|ann"
    ),
    "nl": _Language(
        "geleden|andaag|isteren",
        r"AMOUNT geleden|vandaag|(?:eer)?gisteren",
        "een|één|twee|drie",
        "sec|min|uur|uren|dag|we+k|maand|ja+r",
    ),
    "pl": _Language(
        "temu|zisiaj|czoraj",
        r"(?:AMOUNT|minutę|godzinę|dzień|tydzień|miesiąc|rok) temu|dzisiaj|wczoraj",
        "kilka|dwa",
        "sek|min|godz|dni|dzie|ty[dg]|mies|rok|lat",
    ),
    "pt": _Language(
        "há|Há|atrás|oje|ntem",
        r"há AMOUNT|AMOUNT atrás|hoje|(?:ante)?ontem",
        "uma?|dois|duas",
        "seg|min|hora|dia|semana|m[êe]s|ano",
    ),
    "ru": _Language(
        "назад|егодня|чера|олько что",
        r"(?:AMOUNT|минуту|час|день|неделю|месяц|год) назад|сегодня|(?:поза)?вчера|только что",
        "несколько|дв[ае]|три",
        "сек|мин|ч|дн|день|нед|мес|год|лет",
    ),
    "tr": _Language("önce|ugün|dün|Dün", r"AMOUNT önce|bugün|dün", "bir|iki", "saniye|dakika|saat|gün|hafta|ay|yıl"),
}
# These have no spaces between words, and cannot be taken for anything else.
_UNSPACED = _Language(
    "前|전|今日|昨日|今天|昨天|刚刚|오늘|어제",
    r"(?:[約约약] ?)?(?:\d{1,4} ?[个個ヶかカ]?"
    r"(?:秒|分钟|分鐘|分|時間|小时|小時|日|天|週間|周|週|月|年|초|분|시간|일|주|개월|달|년) ?){1,3}[前전]"
    r"|今日|昨日|今天|昨天|前天|刚刚|오늘|어제",
)
_LANGUAGES |= dict.fromkeys(["da", "nb", "nn", "no", "sv"], _SCANDINAVIAN)
_LANGUAGES |= dict.fromkeys(["ja", "ko", "zh"], _UNSPACED)

_TIME_OF_DAY = r"(?:,? ?(?:\w{1,3} |a las )?\d\d?:\d\d(?: ?[ap]m)?)?"
_MINUTES = re.compile(rb"\d:([0-5]\d)")
_MINUTES_BEHIND = (0, 1, 29)  # that a clock may be, apart from the half hours between time zones
_IN_ITS_PLACE = "…"
_REACH = 80  # characters of a phrase on either side of its hint


def without_relative_times(marked: bytes, language_tag: str) -> bytes:
    """Masks the times in English, which turns up on any site, and in the language that the page names."""
    own_language = _LANGUAGES.get(language_tag[:2].lower())
    for language in [_ENGLISH, own_language] if own_language else [_ENGLISH]:
        if hints := [hint for hint in language.hints.split("|") if hint.encode() in marked]:
            marked = _masked(marked.decode(), hints, _pattern(language)).encode()
    return marked


def _masked(text: str, hints: list[str], pattern: re.Pattern[str]) -> str:
    stretches: list[tuple[int, int]] = []  # of the text around the hints, in order and not overlapping
    for at in sorted(found.start() for hint in hints for found in re.finditer(hint, text)):
        start = max(0, at - _REACH)
        if stretches and start <= stretches[-1][1]:
            start, _ = stretches.pop()
        stretches.append((start, at + _REACH))
    kept = []
    done = 0
    for start, end in stretches:
        for phrase in pattern.finditer(text, start, end):
            kept.append(text[done : phrase.start()])
            done = phrase.end()
    return _IN_ITS_PLACE.join([*kept, text[done:]])


@cache
def _pattern(language: _Language) -> re.Pattern[str]:
    one = rf"(?:\d{{1,3}}|{language.numbers}) ?(?:{language.units})[^\W\d]{{0,6}}\.?"
    amount = rf"{one}(?:,? (?:\w{{1,3}} )?{one}){{0,3}}"
    phrase = f"(?:{language.phrase.replace('AMOUNT', amount)})"
    if language is not _UNSPACED:
        phrase = rf"(?:\b|(?<!\d)(?=\d)){phrase}(?!(?-i:[a-zа-я]))"  # a tag may be all that parts it from the next word
    with_any_spaces = (phrase + _TIME_OF_DAY).replace(" ?", r"\s*").replace(" ", r"\s+")
    return re.compile(with_any_spaces, re.I)


def tells_the_time(block: bytes, now: float) -> bool:
    """Whether a block shows the present minute, in any time zone. Two requests in a row seldom expose a clock."""
    found = _MINUTES.search(block)
    return found is not None and (int(now // 60) - int(found[1])) % 30 in _MINUTES_BEHIND
