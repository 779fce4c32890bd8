"""The order of checks, and what moves a page in it."""

from collections import Counter

import pytest
from tools import cases

from crawler.checks import order
from crawler.checks.order import Lane, Recheck
from crawler.dates import DAY, format_time
from storage import hints
from storage.hints import Candidate, Clue, HintKind
from storage.records import Activity

NOW = 1_800_000_000


def page(url_id=1, days=1, changed_days=None, **fields):
    """Checked `days` ago. It got a new outcome `changed_days` ago."""
    changed_at = None if changed_days is None else NOW - changed_days * DAY
    return Candidate(url_id, NOW - days * DAY, 1000 - days, outcome_changed_at=changed_at, **fields)


def lanes_of(*pages, recheck=None):
    by_lane = order.order_of(pages, NOW, recheck).by_lane
    return {lane: list(ids) for lane, ids in by_lane.items() if lane is not Lane.AT_RANDOM}


@cases(
    ("candidate", "expected"),
    {
        "an old page": (page(days=10, days_watched=30), 10 * 0.1 / 31),
        "with finds": (page(days=2, finds=3, days_watched=9), 2 * 3.1 / 10),
        "a list": (page(days=1, cards=20, days_watched=0), 1.1),
        "just checked": (page(days=0, finds=50), 0),
        "checked by a clock that was fast": (page(days=-5, finds=50), 0),
    },
)
def test_the_rank_is_the_days_since_the_check_times_the_finds_a_day(candidate, expected):
    assert order.rank(candidate, NOW) == pytest.approx(expected)


def test_one_lane_goes_by_age_and_two_by_rank():
    lanes = lanes_of(page(1, days=2), page(2, days=40), page(3, days=1, cards=20, days_watched=0), page(4, 3, finds=1))
    assert lanes[Lane.STALEST] == [2, 4, 1, 3]
    assert (lanes[Lane.BUSY], lanes[Lane.LIKELIEST]) == ([3], [2, 4, 1])


def test_extreme_ranks_and_ids_keep_their_order():
    pages = page(1, days=0), page(2**31, days=1), page(3, days=900, finds=5000, days_watched=0)
    lanes = lanes_of(*pages)
    assert lanes[Lane.BUSY] + lanes[Lane.LIKELIEST] == [3, 2**31, 1]


def test_a_url_that_is_no_page_is_checked_now_and_then_and_no_whole_refresh_waits_for_it():
    pages = page(1, days=2, is_wanted=False), page(2, days=30, is_wanted=False), page(3)
    lanes = {lane: ids for lane, ids in lanes_of(*pages).items() if ids}
    assert lanes == {Lane.LIKELIEST: [3], Lane.STALEST: [3], Lane.UNLISTED: [2]}
    whole = order.order_of(pages, NOW)
    assert (len(whole.wanted), [url_id in whole.wanted for url_id in (1, 2, 3)]) == (1, [False, False, True])


@cases(
    ("candidate", "is_checked"),
    {
        "checked lately": (page(days=6), False),
        "however likely to change": (page(days=6, finds=50, cards=50), False),
        "checked long enough ago": (page(days=7), True),
        "linked from a start page": (page(99), True),
        "changed at its last check": (page(has_changed=True), True),
        "with a new outcome": (page(changed_days=1), True),
        "with an outcome that has stood": (page(changed_days=20), False),
        "failing": (page(is_failing=True), True),
        "expired": (page(unavailable_after=format_time(NOW - 60)), True),
        "yet to expire": (page(unavailable_after=format_time(NOW + DAY)), False),
    },
)
def test_recheck_after_filters_the_order(candidate, is_checked):
    recheck = Recheck(NOW - 7 * DAY, front={99})
    assert any(lanes_of(candidate, recheck=recheck).values()) is is_checked
    assert len(order.order_of([candidate], NOW, recheck).wanted) == 1


def test_a_new_outcome_is_checked_again_after_one_three_and_nine_days():
    checks = [0]
    for day in range(1, 60):
        if order.needs_a_follow_up(page(days=day - checks[-1], changed_days=day), NOW):
            checks.append(day)
    assert checks == [0, 1, 3, 9]


def test_pages_that_tie_are_shuffled_and_the_random_lane_ignores_the_filter():
    pages = [page(url_id) for url_id in range(1, 201)]
    lanes = lanes_of(*pages)
    for lane in (Lane.STALEST, Lane.LIKELIEST):
        assert sorted(lanes[lane]) == list(range(1, 201))
        assert 5 <= sum(url_id <= 100 for url_id in lanes[lane][:20]) <= 15
    at_random = order.order_of(pages, NOW, Recheck(0)).by_lane[Lane.AT_RANDOM]
    assert sorted(at_random) == list(range(1, 201))


def picks_of(having, setbacks=0, is_catching_up=False):
    """How 240 requests are shared, while the lanes of `having` have URLs."""
    picks = Counter()
    for requests in range(240):
        lanes = order.lanes_for_turn(picks, requests, setbacks, is_catching_up=is_catching_up)
        picks.update([lane for lane in lanes if lane in having][:1])
    return picks


def test_a_fourth_goes_to_the_stalest_page_unless_a_first_crawl_has_urls_to_reach():
    assert picks_of(set(Lane))[Lane.STALEST] == 60
    catching_up = picks_of({Lane.STALEST, Lane.BACKLOG, Lane.BUSY, Lane.LIKELIEST}, is_catching_up=True)
    assert catching_up == {Lane.BACKLOG: 210, Lane.BUSY: 30}


def test_new_urls_go_before_hinted_ones_and_those_before_the_rest():
    assert picks_of({Lane.NEWS, Lane.HINTED, Lane.LIKELIEST}) == {Lane.NEWS: 216, Lane.HINTED: 24}
    assert picks_of({Lane.HINTED, Lane.LIKELIEST}) == {Lane.HINTED: 240}


@pytest.mark.parametrize("flood", [Lane.NEWS, Lane.HINTED])
def test_a_flood_gets_most_turns_but_starves_no_lane_that_is_owed_a_share(flood):
    others = {Lane.BUSY, Lane.BACKLOG, Lane.FOLLOW_UP, Lane.UNLISTED}
    picks = picks_of({flood, *others})
    assert picks[flood] >= 120
    assert all(picks[lane] >= 12 for lane in others)


@pytest.mark.parametrize(
    "lane", sorted(set(Lane) - {Lane.START, Lane.STALEST, Lane.DISTRUSTED, Lane.AT_RANDOM}, key=str)
)
def test_no_turn_is_wasted_while_a_lane_has_urls(lane):
    assert picks_of({lane}) == {lane: 240}


def test_distrusted_hints_get_one_request_in_20():
    assert picks_of({Lane.DISTRUSTED, Lane.LIKELIEST})[Lane.DISTRUSTED] == 12
    assert picks_of({Lane.DISTRUSTED}) == {Lane.DISTRUSTED: 12}


@pytest.mark.parametrize(("setbacks", "at_random"), [(0, 0), (3, 30), (500, 100)])
def test_pages_are_drawn_at_random_once_some_are_lost(setbacks, at_random):
    assert picks_of({Lane.STALEST, Lane.LIKELIEST, Lane.AT_RANDOM}, setbacks)[Lane.AT_RANDOM] == at_random


@cases(
    ("cards", "is_new", "expected"),
    {
        "a new page": (0, True, Activity(0.3, 0, 0)),
        "a new list": (12, True, Activity(0.3, 0, 12)),
        "a first crawl's page": (0, False, Activity(0, 30, 0)),
        "a first crawl's list": (12, False, Activity(0, 0, 12)),
    },
)
def test_what_a_page_starts_with(cards, is_new, expected):
    assert order.first_activity(cards, 20, is_new=is_new) == expected


def test_a_first_crawls_page_near_the_start_is_taken_for_a_younger_one():
    assert order.first_activity(0, 2, is_new=False) == Activity(0, 6, 0)


def test_finds_and_days_watched_fade_by_three_percent_a_day():
    before = Activity(10, 20, 5)
    assert order.activity_after(before, DAY, 0, 5) == pytest.approx((9.7, 19.4 + 1, 5))
    assert order.activity_after(before, 10 * DAY, 2, 7) == pytest.approx((10 * 0.97**10 + 2, 20 * 0.97**10 + 10, 7))
    assert order.activity_after(before, -DAY, 0, 5) == before


@cases(
    ("trials", "is_trusted"),
    {
        "untried": ([], True),
        "a few misses": ([False] * 5, True),
        "many misses": ([False] * 20, False),
        "a fifth prove true": ([True, False, False, False, False] * 40, False),
        "a third prove true": ([True, False, False] * 40, True),
        "a long good record that has ended": ([True] * 5000 + [False] * 200, False),
        "a long bad record that has ended": ([False] * 5000 + [True] * 50, True),
    },
)
def test_hints_are_trusted_while_a_quarter_of_them_prove_true(db, trials, is_trusted):
    kind = HintKind(Clue.CARD, "/blog/*")
    for has_proved in trials:
        hints.note_trial(db, kind, has_proved=has_proved)
    assert hints.is_trusted(db, kind) is is_trusted
    assert hints.is_trusted(db, HintKind(Clue.CARD, "/shop/*"))
