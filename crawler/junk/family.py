"""A family is the URLs of one form. These are the rules for holding its URLs back, and for giving up on it."""

from enum import Enum, auto
from typing import NamedTuple

import msgspec

from crawler.urls.forms import Form, series_of
from crawler.urls.parameters import is_variant
from crawler.urls.shapes import date_in, has_query_or_date, is_step_in_time
from storage import families
from storage.database import Database
from storage.errors import UnreadableRecord
from storage.families import Assessment, Novelty
from storage.records import UrlState

ENOUGH = 30  # URLs to make a family, samples to judge it by, and URLs to be worth leaving
CALENDAR_MONTHS = 24
CALENDAR_PAGES = 5000  # in a row with nothing new; more than four years of days, weeks and months


class Family(msgspec.Struct, omit_defaults=True):
    """As one walk finds it. Fruit is a listable page, or a sample that led to one."""

    id: int
    form: Form
    known: int = 0
    has_fruit: bool = False
    unlisted: int = 0  # answers; failures are none
    stale_pages: int = 0  # in a row that brought nothing new
    months: set[int] = set()  # of the dated pages that brought something
    is_self_fed: bool = False  # it has held a URL that was found on a page of its own kind
    # Its held URLs:
    example: int = 0
    waiting: int = 0
    waiting_first: int = 0  # of those, how many are fetched whatever the samples show
    is_reopened: bool = False
    # Its samples:
    sampled_from: int = 0  # how many were waiting
    samples: list[int] = []
    stale_samples: int = 0  # in a row
    repeats: int = 0  # in a row
    # The verdicts:
    verdict: UrlState | None = None
    was_fruitless: bool = False  # in the walk before
    was_trap: bool = False

    @property
    def is_barren(self) -> bool:
        return not self.has_fruit and (self.unlisted > 0 or self.was_fruitless)

    @property
    def is_stale(self) -> bool:
        return self.stale_pages >= ENOUGH

    @property
    def is_trap(self) -> bool:
        """One that is barely large enough must not come and go from night to night."""
        return self.verdict is UrlState.SELF_FEEDING or (self.was_trap and self.is_self_fed and self.is_stale)

    @property
    def is_closed(self) -> bool:
        return self.verdict is not None or self.is_trap

    @property
    def is_sampled(self) -> bool:
        """Whether another night may well fetch other URLs of it."""
        may_be_left = self.is_barren and bool(self.example) and self.known >= 2 * ENOUGH
        return self.is_closed or may_be_left

    def for_next_walk(self) -> "Family":
        return Family(self.id, self.form, was_fruitless=self.verdict is UrlState.FRUITLESS, was_trap=self.is_trap)

    def note_fruit(self) -> None:
        if not self.has_fruit:
            self.has_fruit = True
            self.is_reopened = self.waiting > 0

    def note_news(self, path: str) -> None:
        self.stale_pages = 0
        self.stale_samples = 0
        self.repeats = 0
        month = month_of(path)
        if month is not None and month not in self.months and self.form.has_fixed_path:
            self.months.add(month)
            self.is_reopened = self.waiting > 0

    def note_answer(self, url_id: int, path: str, assessment: Assessment) -> None:
        if assessment.is_listable:
            self.note_fruit()
        else:
            self.unlisted += 1
        if assessment.was_sample and len(self.samples) < ENOUGH:
            self.samples.append(url_id)
        if assessment.brought_something:
            self.note_news(path)
            return
        self.stale_pages += 1
        if assessment.was_sample:
            self.stale_samples += 1
            self.repeats = self.repeats + 1 if assessment.novelty is Novelty.REPEAT else 0


def load_families(db: Database) -> list[Family]:
    try:
        return [msgspec.json.decode(record, type=Family) for record in families.family_records(db)]
    except msgspec.DecodeError as error:
        raise UnreadableRecord("a family of URLs is unreadable") from error


def month_of(path: str) -> int | None:
    day = date_in(path)
    return day.year * 12 + day.month if day else None


class Link(NamedTuple):
    """The link by which a URL was found."""

    path: str
    referrer: str
    referrer_assessment: Assessment | None  # None for an ordinary page
    is_near_last_level: bool = False  # so a calendar of days has to be judged now, or the limit ends it unjudged

    @property
    def is_self_fed(self) -> bool:
        if self.referrer_assessment is None:
            return False
        return is_variant(self.path, self.referrer) or bool(date_in(self.path) and date_in(self.referrer))

    @property
    def stays_in_series(self) -> bool:
        return series_of(self.path) == series_of(self.referrer)

    @property
    def continues_a_list(self) -> bool:
        referrer = self.referrer_assessment
        return referrer is not None and referrer.brought_something and self.stays_in_series

    @property
    def is_another_filter(self) -> bool:
        """Then the URL belongs to its widest form."""
        referrer = self.referrer_assessment
        if referrer is None or referrer.novelty is Novelty.NEW_TO_POOL or date_in(self.path):
            return False
        return is_variant(self.path, self.referrer) and (referrer.is_wide or not self.stays_in_series)


class Doubt(Enum):
    NONE = auto()
    FRUITLESS = auto()  # unless its link has a text of its own
    SELF_FEEDING = auto()


def doubt_about(link: Link, family: Family) -> Doubt:
    if _is_calendar_step_in_reach(link, family):
        return Doubt.NONE
    feeds_itself = family.is_stale and link.is_self_fed
    if feeds_itself and has_query_or_date(link.path):
        return Doubt.SELF_FEEDING
    if (feeds_itself or family.is_barren) and not link.continues_a_list:
        return Doubt.FRUITLESS
    return Doubt.NONE


def _is_calendar_step_in_reach(link: Link, family: Family) -> bool:
    month = month_of(link.path)
    if month is None or link.is_near_last_level or not is_step_in_time(link.path, link.referrer):
        return False
    in_reach = range(month - CALENDAR_MONTHS - 1, month + CALENDAR_MONTHS + 2)
    return family.stale_pages < CALENDAR_PAGES and not family.months.isdisjoint(in_reach)


class Step(Enum):
    """What to do about a family's held URLs, once all else is done."""

    RELEASE_ALL = auto()
    RELEASE_SOME = auto()
    SAMPLE = auto()
    SAMPLE_ANEW = auto()
    LEAVE = auto()
    END = auto()


def next_step(family: Family) -> Step:
    if family.is_reopened:
        return Step.RELEASE_ALL
    if not family.is_barren and not family.is_stale:
        return Step.RELEASE_SOME
    if family.waiting > 2 * family.sampled_from:  # a sample has to be of the whole family
        return Step.SAMPLE_ANEW
    if family.waiting < ENOUGH:  # a chain, which may pass many known things on its way to new ones
        return Step.END if family.is_self_fed and family.repeats >= ENOUGH else Step.SAMPLE
    if family.is_barren:
        return Step.LEAVE if len(family.samples) >= ENOUGH else Step.SAMPLE
    if family.stale_samples < ENOUGH:
        return Step.SAMPLE
    return Step.END if family.is_self_fed else Step.LEAVE
