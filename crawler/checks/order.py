"""The order in which a partial crawl spends its requests. Everything here is a pure function."""

import math
import random
from array import array
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from enum import Enum
from typing import NamedTuple

from crawler.dates import DAY, has_passed, is_recent_change
from crawler.sets import IdSet
from storage.hints import Candidate, Clue
from storage.records import Activity, Choice

_FADING = 0.97  # a day
_FINDS_OF_ANY_PAGE = 0.1
_FINDS_OF_A_CARD = 0.05
_FINDS_OF_A_NEW_PAGE = 0.3
_DAYS_A_LEVEL = 3
_DAYS_OF_A_MIDDLE_PAGE = 4
_UNLISTED_SECONDS = 14 * DAY  # between checks, at least
_BUSY_RANK = 1 / 4  # as many of the trusted hints prove true, at least

_SETBACKS_TO_LOOK_INTO = 3
_AT_RANDOM_FOR_A_SETBACK = 10
_MOST_AT_RANDOM = 100

_IDS = 1 << 32
_SCRAMBLE = 0x9E3779B1  # odd, so that it can be undone
_RANKS_A_DOUBLING = 16  # that are told apart
_LEAST_RANK = 1e-12


class Lane(Enum):
    """Why a URL is checked. Each lane has a number, a label for the summary, and what its checks count as."""

    START = 0, "likely to change"
    # By urgency:
    ORIGINAL = 1, "to compare", Choice.HINTED  # a fresher answer names it, or may be a copy of it
    NEWS = 2, "new"
    LIST = 3, "hinted", Choice.HINTED  # a hinted page further on in a list
    HINTED = 4, "hinted", Choice.HINTED
    FOLLOW_UP = 5, "in doubt", Choice.HINTED  # its last answer may be a bad night's
    BACKLOG = 6, "from the queue"
    BUSY = 7, "likely to change"  # its rank promises as much as a hint
    SIBLING = 8, "to compare"  # it may show that an edit is the template's
    LIKELIEST = 9, "likely to change"
    UNLISTED = 10, "in doubt", Choice.HINTED
    # These get only their shares:
    STALEST = 11, "stalest"
    AT_RANDOM = 12, "to compare", Choice.AT_RANDOM
    DISTRUSTED = 13, "hinted", Choice.HINTED  # hints of its kind seldom prove true

    def __init__(self, number: int, label: str, choice: Choice = Choice.ROUTINE) -> None:
        self.number = number
        self.label = label
        self.choice = choice


_BY_URGENCY = [lane for lane in Lane if Lane.START.number < lane.number < Lane.STALEST.number]
# The share of the requests that a lane is owed while it has URLs, so that no flood in another starves it.
_SHARES = {
    Lane.STALEST: 1 / 4,
    Lane.NEWS: 1 / 3,
    Lane.BUSY: 1 / 5,
    Lane.SIBLING: 1 / 10,
    Lane.FOLLOW_UP: 1 / 10,
    Lane.HINTED: 1 / 10,
    Lane.BACKLOG: 1 / 16,
    Lane.UNLISTED: 1 / 16,
    Lane.DISTRUSTED: 1 / 20,
}
# No page is staler than one that has never been checked.
_SHARES_WHILE_CATCHING_UP = {Lane.BACKLOG: 1 / 2, Lane.BUSY: 1 / 8, Lane.FOLLOW_UP: 1 / 20}

CLUES: dict[Lane, list[Clue]] = {
    Lane.ORIGINAL: [Clue.ORIGINAL],
    Lane.LIST: [Clue.PAGER, Clue.END],
    Lane.SIBLING: [Clue.SIBLING],
    Lane.HINTED: [clue for clue in Clue if clue not in (Clue.ORIGINAL, Clue.PAGER, Clue.END, Clue.SIBLING)],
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


def order_of(candidates: Iterable[Candidate], now: float, recheck: Recheck | None = None) -> Order:
    """The known pages in the order of each lane. Each takes a few bytes, as a number that sorts by its key."""
    keys = {lane: array("Q") for lane in (Lane.FOLLOW_UP, Lane.BUSY, Lane.LIKELIEST, Lane.STALEST, Lane.UNLISTED)}
    wanted = array("I")
    for page in candidates:
        if page.is_wanted:
            wanted.append(page.id)
        by_age = _key(page.run, page.id)
        if needs_a_follow_up(page, now):
            keys[Lane.FOLLOW_UP].append(by_age)
        elif recheck and not recheck.lets_through(page):
            continue
        elif page.is_wanted:
            keys[Lane.STALEST].append(by_age)
            finds = rank(page, now)
            lane = Lane.BUSY if finds >= _BUSY_RANK else Lane.LIKELIEST
            keys[lane].append(_key(_IDS // 2 - round(_RANKS_A_DOUBLING * math.log2(finds + _LEAST_RANK)), page.id))
        elif recheck or now - page.checked_at >= _UNLISTED_SECONDS:
            keys[Lane.UNLISTED].append(by_age)
    by_lane = {lane: _ids_by_key(lane_keys) for lane, lane_keys in keys.items()}
    by_lane[Lane.AT_RANDOM] = iter(random.Random(now).sample(wanted, min(len(wanted), 10 * _MOST_AT_RANDOM)))
    return Order(by_lane, IdSet(wanted))


def _key(place: int, url_id: int) -> int:
    """Pages that tie are shuffled, as neighbours tend to change together and would make a poor sample."""
    return place * _IDS + url_id * _SCRAMBLE % _IDS


def _ids_by_key(keys: "array[int]") -> Iterator[int]:
    unscramble = pow(_SCRAMBLE, -1, _IDS)
    return (key * unscramble % _IDS for key in array("Q", sorted(keys)))


def lanes_for_turn(picks: Counter[Lane], requests: int, setbacks: int, *, is_catching_up: bool) -> list[Lane]:
    """The next request goes to the first of these that has a URL. `picks` are the URLs that each lane has had.

    `setbacks` are the pages that were lost with no warning. Pages at random then show whether the whole site is hit.
    """
    shares = _SHARES_WHILE_CATCHING_UP if is_catching_up else _SHARES
    are_many = setbacks >= _SETBACKS_TO_LOOK_INTO or 3 * setbacks >= picks[Lane.STALEST] + picks[Lane.LIKELIEST]
    wants_random = are_many and picks[Lane.AT_RANDOM] < min(_AT_RANDOM_FOR_A_SETBACK * setbacks, _MOST_AT_RANDOM)
    at_random = {Lane.AT_RANDOM: 1 / 2} if wants_random else {}
    owed = [lane for lane, share in (shares | at_random).items() if picks[lane] + 1 <= share * (requests + 1)]
    return [*owed, *_BY_URGENCY, *at_random]


def rank(page: Candidate, now: float) -> float:
    """The finds that a check can be expected to bring."""
    days = max(0, now - page.checked_at) / DAY
    return days * (page.finds + _FINDS_OF_ANY_PAGE + _FINDS_OF_A_CARD * page.cards) / (page.days_watched + 1)


def needs_a_follow_up(page: Candidate, now: float) -> bool:
    """A new outcome may be a bad night's, so it is checked again at growing intervals: after 1, 3 and 9 days."""
    if page.is_failing or has_passed(page.unavailable_after, now):
        return True
    if page.outcome_changed_at is None or not is_recent_change(page.outcome_changed_at, page.checked_at):
        return False
    return now - page.checked_at > 2 * (page.checked_at - page.outcome_changed_at) - DAY / 2


def first_activity(cards: int, depth: int, *, is_new: bool, is_mid_list: bool = False) -> Activity:
    """A page that the first crawl finds is the older, the deeper it is. Most lists grow on their first or last page."""
    if is_mid_list:
        return Activity(0, _DAYS_OF_A_MIDDLE_PAGE, cards)
    if is_new:
        return Activity(_FINDS_OF_A_NEW_PAGE, 0, cards)
    return Activity(0, 0 if cards else min(_DAYS_A_LEVEL * depth, Activity().days_watched), cards)


def activity_after(before: Activity, seconds: float, finds: int, cards: int) -> Activity:
    """After a check that came `seconds` after the last."""
    days = max(0, seconds) / DAY
    fading = _FADING**days
    return Activity(before.finds * fading + finds, before.days_watched * fading + days, cards)
