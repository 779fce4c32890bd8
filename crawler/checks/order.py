"""The order in which a partial crawl spends its requests. Everything here is a pure function."""

from array import array
from collections.abc import Container, Iterable, Iterator
from enum import Enum
from typing import NamedTuple

from crawler.dates import DAY, has_passed, is_recent_change
from crawler.sets import IdSet
from storage.hints import Candidate, Clue, Trust
from storage.records import Activity

_FADING = 0.97  # a day
_FINDS_OF_ANY_PAGE = 0.1
_FINDS_OF_A_CARD = 0.05
_FINDS_OF_A_NEW_PAGE = 0.3
_DAYS_OF_A_MIDDLE_PAGE = 4
_UNLISTED_SECONDS = 14 * DAY  # between checks, at least
_HALF_A_DAY = DAY / 2

_LEAST_TRIALS = 12
_MOST_TRIALS = 100
_TRUE_SHARE = 1 / 4  # of hints, to be worth a request; a page is busy if its rank promises as much

_ID_BITS = 32
_RANK_STEPS = 1 << 20  # of a rank of 1
_TOP_RANK = (1 << _ID_BITS) - 1


class Lane(Enum):
    """Why a URL is checked. The value says so in a summary."""

    START = "start pages"
    NEWS = "new"
    ORIGINAL = "to compare with a copy"
    SIBLING = "to compare with an edit"
    LIST = "further in a list"
    HINTED = "hinted"
    BUSY = "busy"
    FOLLOW_UP = "in doubt"
    BACKLOG = "waiting"
    LIKELIEST = "likely to change"
    STALEST = "stalest"
    DISTRUSTED = "on weak hints"
    UNLISTED = "left out before"

    @property
    def expects_a_change(self) -> bool:
        return self in (Lane.ORIGINAL, Lane.LIST, Lane.HINTED, Lane.FOLLOW_UP, Lane.DISTRUSTED, Lane.UNLISTED)


CLUES = {
    Lane.ORIGINAL: [Clue.ORIGINAL],
    Lane.LIST: [Clue.PAGER, Clue.END],
    Lane.SIBLING: [Clue.SIBLING],
    Lane.HINTED: [Clue.UNPUBLISHED, Clue.SOURCE_DATE, Clue.SOURCE_DROP, Clue.CARD, Clue.COUNT, Clue.GAP, Clue.RETURN],
    Lane.DISTRUSTED: list(Clue),
}


class Recheck(NamedTuple):
    """The filter of --recheck-after."""

    before: float  # a page that was checked later than this is skipped
    front: Container[int] = ()  # but not those that a start page links to

    def lets_through(self, page: Candidate) -> bool:
        has_new_outcome = is_recent_change(page.outcome_changed_at, page.checked_at)
        return page.checked_at <= self.before or page.id in self.front or page.has_changed or has_new_outcome


class Order(NamedTuple):
    by_lane: dict[Lane, Iterator[int]]  # a page can be in several
    wanted: IdSet  # the pages that a whole refresh has to check, whether the filter lets them through or not
    size: int  # their number


def order_of(candidates: Iterable[Candidate], now: float, recheck: Recheck | None = None) -> Order:
    """The known pages in the order of each lane. Each takes a few bytes, as a number that sorts by its key."""
    keys = {lane: array("Q") for lane in (Lane.FOLLOW_UP, Lane.BUSY, Lane.LIKELIEST, Lane.STALEST, Lane.UNLISTED)}
    wanted = IdSet()
    size = 0
    for page in candidates:
        if page.is_wanted:
            wanted.add(page.id)
            size += 1
        by_age = page.checked_at << _ID_BITS | page.id
        if needs_a_follow_up(page, now):
            keys[Lane.FOLLOW_UP].append(by_age)
        elif recheck and not recheck.lets_through(page):
            continue
        elif not page.is_wanted and (recheck or now - page.checked_at >= _UNLISTED_SECONDS):
            keys[Lane.UNLISTED].append(by_age)
        if page.is_wanted:
            keys[Lane.STALEST].append(by_age)
            finds = rank(page, now)
            place = _TOP_RANK - min(int(finds * _RANK_STEPS), _TOP_RANK)
            keys[Lane.BUSY if finds >= _TRUE_SHARE else Lane.LIKELIEST].append(place << _ID_BITS | page.id)
    return Order({lane: _ids_by_key(lane_keys) for lane, lane_keys in keys.items()}, wanted, size)


def _ids_by_key(keys: "array[int]") -> Iterator[int]:
    return (key % (1 << _ID_BITS) for key in array("Q", sorted(keys)))


def lanes_for_turn(turn: int, *, is_a_fourth: bool, is_catching_up: bool) -> list[Lane]:
    """The request goes to the first of these that has a URL. `turn` counts the requests that are not a fourth.

    On one turn in three the ranked pages go ahead, so that no flood of hints or URLs keeps new pages from being found.
    """
    if turn % 3 == 2:
        rest = [Lane.BUSY, Lane.HINTED, Lane.LIKELIEST, Lane.BACKLOG]
    elif is_catching_up or turn % 6 == 4:
        rest = [Lane.BACKLOG, Lane.HINTED, Lane.BUSY, Lane.LIKELIEST]
    else:
        rest = [Lane.HINTED, Lane.BACKLOG, Lane.BUSY, Lane.LIKELIEST]
    if is_a_fourth:  # no page is staler than one that has never been checked
        first = [Lane.BACKLOG, Lane.STALEST] if is_catching_up else [Lane.STALEST]
    elif turn % 3 == 0:
        first = [Lane.FOLLOW_UP]
    elif turn % 15 == 1:
        first = [Lane.DISTRUSTED]
    else:
        first = [Lane.UNLISTED] if turn % 9 == 4 else []
    return [*first, Lane.ORIGINAL, Lane.NEWS, Lane.LIST, Lane.SIBLING, *rest, Lane.FOLLOW_UP, Lane.UNLISTED]


def rank(page: Candidate, now: float) -> float:
    """The finds that a check can be expected to bring."""
    days = max(0, now - page.checked_at) / DAY
    return days * (page.finds + _FINDS_OF_ANY_PAGE + _FINDS_OF_A_CARD * page.cards) / (page.days_watched + 1)


def needs_a_follow_up(page: Candidate, now: float) -> bool:
    """A new outcome may be a bad night's, so it is checked again after one, three and nine days."""
    if page.is_failing or has_passed(page.unavailable_after, now):
        return True
    if page.outcome_changed_at is None or not is_recent_change(page.outcome_changed_at, page.checked_at):
        return False
    return now - page.checked_at > 2 * (page.checked_at - page.outcome_changed_at) - _HALF_A_DAY


def first_activity(cards: int, *, is_new: bool, is_mid_list: bool = False) -> Activity:
    """A page that the first crawl finds is probably an old one. Most lists grow on their first or last page."""
    if is_mid_list:
        return Activity(0, _DAYS_OF_A_MIDDLE_PAGE, cards)
    if is_new:
        return Activity(_FINDS_OF_A_NEW_PAGE, 0, cards)
    return Activity(0, 0, cards) if cards else Activity()


def activity_after(before: Activity, seconds: float, finds: int, cards: int) -> Activity:
    """After a check that came `seconds` after the last."""
    days = max(0, seconds) / DAY
    fading = _FADING**days
    return Activity(before.finds * fading + finds, before.days_watched * fading + days, cards)


def is_trusted(trust: Trust) -> bool:
    return trust.taken < _LEAST_TRIALS or trust.proved >= _TRUE_SHARE * trust.taken


def trust_after(before: Trust, *, has_proved: bool) -> Trust:
    weight = 1 - 1 / _MOST_TRIALS
    return Trust(before.taken * weight + 1, before.proved * weight + has_proved)
