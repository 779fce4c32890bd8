"""The words of a page that only repeat its URL, such as a calendar's date or a search's terms."""

import re
from collections.abc import Mapping
from datetime import timedelta
from itertools import pairwise
from urllib.parse import unquote_plus

from crawler.urls.parameters import is_variant, page_key, parameters_of
from crawler.urls.shapes import date_in

_MAX_CHARACTERS = 200
_NAMES_BESIDE_A_NUMBER = 2  # a weekday's and a month's, in whatever language
_MAX_NAME = 14
_MOST_WEEKS = 53

# A checksum or the id of a request, which no one reads.
_TOKEN = re.compile(r"\b(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f-]{16,}\b", re.I)

words_in = re.compile(r"\d+|[^\W\d_]+").findall


def _words(text: str) -> list[str]:
    return [word.lstrip("0") or "0" for word in words_in(text.casefold())]


class Echo:
    """Without a query, only the URL's date is an echo. The rest of such a URL is the page's name."""

    def __init__(self, target: str, link_texts: Mapping[str, str]) -> None:
        self._words = set(_words(unquote_plus(target))) if "?" in target else set()
        if "&" in target:  # filters that the URL gives as numbers have their names in the links that vary it
            variants = (path for path in link_texts if "?" in path and is_variant(path, target))
            names = {link_texts[path] for path in variants if page_key(path) != page_key(target)}
            self._words.update(_words(" ".join(names)))
        self._has_id = "?" not in target or any(value.isdecimal() for _, value in parameters_of(target))
        self._years: set[str] = set()
        self._days: set[str] = set()
        day = date_in(target)
        if day:
            self._years = {str(day.year + offset) for offset in (-1, 0, 1)}
            self._days = {str((day + timedelta(offset)).day) for offset in range(7)}

    def removed_from(self, block: str, *, is_heading: bool = False) -> str:
        """A number in a heading is taken for a count of results, unless the page is asked for by an id."""
        if len(block) > _MAX_CHARACTERS:
            return block
        words = _words(block)
        rest = _words(without_tokens) if (without_tokens := _TOKEN.sub("", block)) != block else words
        rest = self._without_dates(rest) if self._years else rest
        rest = [word for word in rest if word not in self._words]
        if is_heading and not self._has_id:
            rest = [word for word in rest if not word.isdecimal()]
        return block if rest == words else " ".join(rest)

    def _without_dates(self, words: list[str]) -> list[str]:
        small = [word for word in words if word.isdecimal() and int(word) <= _MOST_WEEKS]
        if not self._years.isdisjoint(words) or _are_days_in_a_row(small):
            of_a_date = self._years.union(small)
        elif self._days.issuperset(small) or len(words) == 1:
            of_a_date = set(small)
        else:
            return words
        return [word for at, word in enumerate(words) if not _is_part_of_a_date(words, at, of_a_date)]


def _are_days_in_a_row(numbers: list[str]) -> bool:
    return len(numbers) > 1 and all(int(after) in (int(before) + 1, 1) for before, after in pairwise(numbers))


def _is_part_of_a_date(words: list[str], at: int, numbers: set[str]) -> bool:
    word = words[at]
    if word.isdecimal():
        return word in numbers
    beside = words[max(0, at - _NAMES_BESIDE_A_NUMBER) : at + _NAMES_BESIDE_A_NUMBER + 1]
    return len(word) <= _MAX_NAME and not numbers.isdisjoint(beside)
