"""What the living sites share."""

import itertools
import random
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

DAY = 86_400

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstv" for vowel in "aeiou"]

Entry = TypeVar("Entry")


class Page(NamedTuple):
    title: str
    main: str  # its markup
    own: object = None  # an edit is a change to this
    borrowed: object = None  # what it shows of other pages, less view counts and other noise
    head: str = ""
    is_real: bool = True  # a sitemap has to list it


Pages = Iterator[tuple[str, Page]]


class LivingSite(ABC):
    """The same seed gives the same life. Day 0 is that of the first crawl."""

    robots = ""

    def __init__(self, seed: int) -> None:
        self.dice = random.Random(seed)
        self.day = 0
        self.numbers = itertools.count(1)
        self._first_night = time.time()
        self._words = ["".join(self.dice.choices(_SYLLABLES, k=self.dice.randint(2, 4))) for _ in range(5000)]

    @abstractmethod
    def live_a_day(self) -> None: ...

    @abstractmethod
    def pages(self) -> Pages: ...

    @abstractmethod
    def around(self, main: str) -> str:
        """The body of a page: the template, with its main part."""

    def html(self, page: Page) -> str:
        head = f'<meta charset="utf-8"><title>{page.title}</title>{page.head}'
        return f'<!doctype html><html lang="en"><head>{head}</head><body>{self.around(page.main)}</body></html>'

    def happens(self, chance: float) -> bool:
        return self.dice.random() < chance

    def phrase(self, least: int, most: int) -> str:
        return " ".join(self.dice.choices(self._words, k=self.dice.randint(least, most))).capitalize()

    def paragraph(self) -> str:
        return " ".join(f"{self.phrase(6, 14)}." for _ in range(self.dice.randint(2, 4)))

    def moments(self, count: int, days: int = 1) -> list[float]:
        """In order, within the days before tonight's crawl."""
        tonight = self._first_night + self.day * DAY
        return sorted(tonight - self.dice.uniform(0.05, days - 0.05) * DAY for _ in range(count))


def written(moment: float, form: str = "%Y-%m-%dT%H:%M:%SZ") -> str:
    return time.strftime(form, time.gmtime(moment))


def slug(title: str) -> str:
    return title.lower().replace(" ", "-")


def link(path: str, text: object) -> str:
    return f'<a href="{path.replace("&", "&amp;")}">{text}</a>'


def as_list(items: Sequence[str]) -> str:
    return "<ul>" + "".join(f"<li>{item}</li>" for item in items) + "</ul>"


def paged(
    entries: Sequence[Entry], size: int, path_of: Callable[[int], str]
) -> Iterator[tuple[str, Sequence[Entry], str]]:
    """Each page's path, entries and pager. A pager names the first page, the last, and those within two."""
    last = max(1, -(-len(entries) // size))
    for number in range(1, last + 1):
        near = sorted({1, last, *range(max(1, number - 2), min(last, number + 2) + 1)})
        items = [f"<span>{other}</span>" if other == number else link(path_of(other), other) for other in near]
        if number < last:
            items.append(link(path_of(number + 1), "Next"))
        pager = f'<div class="pagination">{as_list(items)}</div>' if last > 1 else ""
        yield path_of(number), entries[(number - 1) * size : number * size], pager
