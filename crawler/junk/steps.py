"""The kind of step from a page to its link, and the rules for closing a kind that brings no pages."""

import re
from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple
from zlib import crc32

import msgspec

from crawler.urls.forms import ANY_PATH, Form, Shapes
from crawler.urls.parameters import parameters_of, path_part
from crawler.urls.shapes import date_in, has_query_or_date
from storage import kinds
from storage.database import Database
from storage.errors import UnreadableRecord
from storage.kinds import KindRow
from storage.records import UrlState

# The barren run that closes a kind:
UNINDEXABLE = 30  # from ordinary pages
COPIES = 100  # likewise
COPIES_FROM_PLAIN_PAGES = 1000  # a site links to these on purpose, and has only so many
FROM_OTHER_PAGES = 10
DATED = 100
MOST_PATIENCE = 10  # each yield adds the run's length again

_SAME_PATH = ""
_WORD = re.compile(r"\w+")
_NUMBER = re.compile(r"\d+")


class Step(NamedTuple):
    """An ordinary page is an indexable one with something of its own."""

    is_from_ordinary_page: bool
    is_dated: bool
    place: str  # the target's shape, unless the step stays on its path or only carries a query along
    changed: tuple[str, ...]  # the names of the parameters
    handed_on: tuple[str, ...]  # beside changed ones, just "*"

    @property
    def is_made_by_a_template(self) -> bool:
        """Whether it leads to a date, or to a query that no ordinary page offers. Its 404 is then no broken link."""
        return self.is_dated or (not self.is_from_ordinary_page and bool(self.changed or self.handed_on))

    @property
    def form(self) -> Form:
        return Form(self.place or ANY_PATH, self.changed or self.handed_on, bool(self.changed and self.handed_on))


def step_to(target: str, source: str, shapes: Shapes, *, is_from_ordinary_page: bool) -> Step:
    if not has_query_or_date(target) and "?" not in source:  # as on most sites
        return Step(is_from_ordinary_page, False, shapes.of(target), (), ())
    parameters = set(parameters_of(target))
    handed_on = parameters.intersection(parameters_of(source))
    changed_names, kept_names = (
        tuple(sorted({_NUMBER.sub("#", name) for name, _ in pairs})) for pairs in (parameters - handed_on, handed_on)
    )
    if path_part(target) == path_part(source):
        place = _SAME_PATH
    else:
        place = ANY_PATH if handed_on and not is_from_ordinary_page else shapes.of(target)
    is_dated = date_in(target) is not None
    kept_names = ("*",) if changed_names and kept_names else kept_names
    return Step(is_from_ordinary_page or is_dated, is_dated, place, changed_names, kept_names)


def turned_parameter(target: str, source: str) -> str | None:
    """The name of the number or cursor by which the target may be another page of the source's list."""
    before = parameters_of(source)
    changed = [parameter for parameter in parameters_of(target) if parameter not in before]
    if len(changed) != 1 or path_part(target) != path_part(source):
        return None
    name, value = changed[0]
    return name if value.isdecimal() or name in dict(before) else None


def numbered_series(target: str, source: str) -> str | None:
    """What is left of two URLs that differ only in their numbers, as /blog/page/2/ and /blog/page/3/ do."""
    series = _NUMBER.sub("#", target)
    return series if "?" not in target and series == _NUMBER.sub("#", source) else None


class Result(Enum):
    """What a fetch brought."""

    PAGE = auto()  # with something of its own
    WAY = auto()  # to other pages
    COPY = auto()
    UNINDEXABLE = auto()


class Kind(msgspec.Struct, omit_defaults=True):
    """All the steps of one kind, across the site."""

    id: int
    step: Step
    yields: int = 0
    misses: int = 0  # barren answers in all
    # Since the last yield:
    barren: int = 0  # answers
    copies: int = 0  # among those
    run: float = 0  # as a share of the run that closes a kind
    # In this walk:
    has_yielded: bool = False
    latest: int = 0  # the id of the last barren URL
    waiting: int = 0
    samples: int = 0
    verdict: UrlState | None = None

    @property
    def is_closed(self) -> bool:
        return not self.has_room(0)

    def has_room(self, under_way: int) -> bool:
        """Whether it stays open, even if so many more answers turn out to be barren."""
        if self.step.is_from_ordinary_page and not self.barren:
            return True
        run = self.run + under_way / self._barren_run(Result.UNINDEXABLE, "/")
        return round(run, 6) < min(1 + self.yields, MOST_PATIENCE)

    @property
    def samples_due(self) -> int:
        """One for each doubling of the URLs that wait."""
        return self.waiting.bit_length() - self.samples

    @property
    def is_self_feeding(self) -> bool:
        is_found_on_its_like = self.step.is_dated or not self.step.is_from_ordinary_page
        return self.is_closed and is_found_on_its_like and 2 * self.copies > self.barren

    def note_yield(self, result: Result) -> None:
        """Each page of a list yields in its turn, so a list needs no longer run."""
        self.yields += result is Result.PAGE
        self.has_yielded |= result is Result.PAGE
        self.barren = self.copies = self.samples = 0
        self.run = 0

    def note_barren(self, result: Result, source: str) -> None:
        self.misses += 1
        self.barren += 1
        self.copies += result is Result.COPY
        self.run += 1 / self._barren_run(result, source)

    def for_next_walk(self) -> "Kind":
        """A calendar is followed afresh each night, as new events come where it was empty."""
        if self.step.is_dated:
            return Kind(self.id, self.step)
        return Kind(self.id, self.step, self.yields, self.misses, self.barren, self.copies, self.run)

    def as_row(self) -> KindRow:
        return KindRow(self.id, self.waiting, self.verdict, msgspec.json.encode(self).decode())

    def _barren_run(self, result: Result, source: str) -> int:
        if self.step.is_dated:
            return DATED
        if not self.step.is_from_ordinary_page:
            return FROM_OTHER_PAGES
        if result is Result.UNINDEXABLE:
            return UNINDEXABLE
        return COPIES if has_query_or_date(source) else COPIES_FROM_PLAIN_PAGES


def load_kinds(db: Database) -> list[Kind]:
    try:
        return [msgspec.json.decode(record, type=Kind) for record in kinds.records(db)]
    except msgspec.DecodeError as error:
        raise UnreadableRecord("what junk detection has learned is unreadable") from error


def link_label(texts: Mapping[str, str], source: str, target: str) -> int | None:
    """A checksum of a link's text. Its numbers count only in the name of a page, and not in a count or a date."""
    text = texts.get(target)
    if text is None:
        return None
    is_a_name = not has_query_or_date(source) and path_part(target) != path_part(source) and not date_in(target)
    if not is_a_name or text.isdecimal():
        text = " ".join(filter(str.isalpha, _WORD.findall(text)))
    return crc32(text.encode())
