"""The pace against modelled sites on a modelled clock."""

import heapq
import itertools
import random
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
from tools import cases

from crawler.net import pace
from crawler.net.failures import FailureKind, TemporaryFailure
from crawler.net.throttle import MAX_GAP, BackOff, LoadLimit, Purpose, Turn

SEEDS = range(5)
TIMEOUT = 10
LATENCY = 0.05
FULL_PACE = 8 / LATENCY

clock = SimpleNamespace(now=0.0)


@pytest.fixture(autouse=True)
def _modelled_clock(monkeypatch):
    monkeypatch.setattr(pace, "time", SimpleNamespace(monotonic=lambda: clock.now))


@dataclass
class Request:
    at: float
    in_flight: int
    dice: random.Random


class Crawl:
    """`seconds` and `refuses` are the site: functions of a Request."""

    def __init__(self, seed, seconds=lambda _: LATENCY, refuses=lambda _: False, workers=8):
        self.seconds, self.refuses, self.dice = seconds, refuses, random.Random(seed)
        clock.now = 0.0
        self.throttle = pace.Pace(None, workers, pace.Traffic())
        self.back_off, self.load = self.throttle.back_off, self.throttle._load
        self.flights = []
        self.pages = self.refusals = 0

    def pace(self, pages):
        """Pages a second, over so many more."""
        began, goal = clock.now, self.pages + pages
        while self.pages < goal:
            self.step()
        return pages / (clock.now - began)

    def step(self):
        due = clock.now + self.throttle.seconds_until_turn(Purpose.FIRST_TRY)
        if self.flights and self.flights[0][0] <= due:
            self.receive()
        else:
            clock.now = due
            self.send()

    def send(self):
        request = Request(clock.now, len(self.flights) + 1, self.dice)
        seconds = min(self.seconds(request) * self.dice.uniform(0.9, 1.1), TIMEOUT)
        turn = self.throttle.begin(Purpose.FIRST_TRY)
        heapq.heappush(self.flights, (clock.now + seconds, id(turn), turn, seconds, self.refuses(request)))

    def receive(self):
        clock.now, _, turn, seconds, is_refused = heapq.heappop(self.flights)
        if is_refused:
            self.refusals += 1
            self.throttle.end(turn, 503, seconds * 1000, TemporaryFailure(FailureKind.ERROR_STATUS))
        elif seconds == TIMEOUT:
            self.throttle.end(turn, None, seconds * 1000, TemporaryFailure(FailureKind.TIMED_OUT))
        else:
            self.pages += 1
            self.throttle.end(turn, 200, seconds * 1000, None)


def at_random(share):
    return lambda request: request.dice.random() < share


def bucket(rate, burst=5):
    tokens, filled_at = burst, 0

    def refuses(request):
        nonlocal tokens, filled_at
        tokens, filled_at = min(tokens + (request.at - filled_at) * rate, burst), request.at
        if tokens < 1:
            return True
        tokens -= 1
        return False

    return refuses


def window(requests, seconds):
    counts = {}

    def refuses(request):
        key = request.at // seconds
        counts[key] = counts.get(key, 0) + 1
        return counts[key] > requests

    return refuses


def choking(request):
    return LATENCY * request.in_flight**2


@cases(
    ("site", "best", "least_share"),
    {
        "no trouble": ({}, FULL_PACE, 0.98),
        "one in fifty refused": ({"refuses": at_random(0.02)}, FULL_PACE * 0.98, 0.8),
        "one in eight refused": ({"refuses": at_random(1 / 8)}, FULL_PACE * 7 / 8, 0.8),
        "one in four refused": ({"refuses": at_random(1 / 4)}, FULL_PACE * 3 / 4, 0.8),
        "every other one refused": ({"refuses": at_random(1 / 2)}, FULL_PACE / 2, 0.7),
        "all pages slow": ({"seconds": lambda _: 2}, 8 / 2, 0.95),
        "half the pages slow": ({"seconds": lambda request: request.dice.choice([0.05, 1])}, 8 / 0.525, 0.85),
        "a few pages hang": ({"seconds": lambda request: 99 if request.dice.random() < 0.04 else LATENCY}, 17, 0.85),
        "an origin that chokes": ({"seconds": choking}, 1 / LATENCY, 0.75),
        "timeouts past four at once": ({"seconds": lambda request: 0.1 if request.in_flight <= 4 else 99}, 40, 0.6),
    },
)
def test_the_share_of_the_best_pace(site, best, least_share):
    assert min(Crawl(seed, **site).pace(5000) for seed in SEEDS) > least_share * best


@pytest.mark.parametrize("rate", [1, 20, 100])
def test_a_real_limit_is_used_up_and_seldom_hit(rate):
    for seed in SEEDS:
        crawl = Crawl(seed, refuses=bucket(rate))
        assert crawl.pace(2000) > 0.95 * rate
        assert crawl.refusals < 0.1 * crawl.pages
        assert crawl.back_off.sets_the_pace


def test_a_limit_by_the_second_is_not_taken_for_a_sick_backend():
    for seed in SEEDS:
        crawl = Crawl(seed, refuses=window(20, 1))
        assert crawl.pace(2000) > 0.8 * 20
        assert crawl.refusals < 0.25 * crawl.pages


@cases("trouble", {"a limit": lambda: {"refuses": bucket(5)}, "choking": lambda: {"seconds": choking}})
def test_the_pace_recovers_with_the_site(trouble):
    crawl = Crawl(0, **trouble())
    assert crawl.pace(500) < FULL_PACE / 7
    crawl.seconds, crawl.refuses = lambda _: LATENCY, at_random(0)
    crawl.pace(300)
    assert crawl.pace(500) > 0.95 * FULL_PACE
    assert not (crawl.load.sets_the_pace or crawl.back_off.sets_the_pace)


def test_pages_that_hang_at_any_load_get_every_worker_back():
    crawl = Crawl(0, seconds=lambda _: 99)
    limits = []
    for _ in range(200):
        crawl.step()
        limits.append(crawl.load.limit)
    assert [limit for limit, _ in itertools.groupby(limits)] == [8, 4, 2, 1, 8]


def test_the_requests_that_go_alone_show_that_a_site_is_slow_at_any_load():
    load = LoadLimit(8)
    for in_flight in (1, 1, *[8] * 6):
        load.note(Turn(Purpose.FIRST_TRY, 0, 0, 0, in_flight), seconds=2, now=1)
    assert load.limit == 8


def refuse(back_off, purpose=Purpose.FIRST_TRY):
    back_off.note(Turn(purpose, 0, back_off.gap, back_off.gap, 1), is_refused=True)


def accept(back_off, purpose=Purpose.FIRST_TRY):
    back_off.note(Turn(purpose, 0, back_off.gap, back_off.gap, 1), is_refused=False)


def test_requests_that_were_under_way_together_widen_the_gap_once():
    one, eight = BackOff(), BackOff()
    for back_off, refused in ((one, 1), (eight, 8)):
        for _ in range(refused):
            back_off.note(Turn(Purpose.FIRST_TRY, 0, 0.01, 0, 8), is_refused=True)
    assert 0 < one.gap == eight.gap


def test_the_gap_has_a_ceiling_and_a_probe_that_works_undoes_it():
    back_off = BackOff()
    for _ in range(100):
        refuse(back_off)
    assert back_off.gap == MAX_GAP
    back_off.undo_last_refusals()
    assert back_off.gap == 0


def test_urls_whose_retries_never_get_through_stop_widening_the_gap_until_one_does():
    back_off = BackOff()
    for _ in range(6):
        refuse(back_off, Purpose.RETRY)
        accept(back_off)
    for _ in range(50):
        refuse(back_off)
    assert back_off.gap < 0.05
    accept(back_off, Purpose.RETRY)
    for _ in range(50):
        refuse(back_off)
    assert back_off.gap == MAX_GAP


def test_a_lower_limit_is_not_tried_against_a_round_that_had_hardly_more_in_flight():
    """The trial would show no cure, and slow answers would pass for the site's usual ones from then on."""

    def limit_after(in_flight):
        load = LoadLimit(8)
        for _ in range(8):
            load.note(Turn(Purpose.FIRST_TRY, 0, 0, 0, in_flight), 0.04 * in_flight**2, now=1)
        return load.limit

    assert [limit_after(in_flight) for in_flight in (1, 5, 6)] == [8, 8, 4]


def test_a_browsers_requests_wait_for_a_retry_after_but_not_for_a_crawl_delay():
    clock.now = 0
    paced = pace.Pace(None, 8, pace.Traffic())
    paced.crawl_delay = 30
    turn = paced.begin(Purpose.FIRST_TRY)
    assert paced.reserve() == 0
    paced.end(turn, 429, 5, TemporaryFailure(FailureKind.ERROR_STATUS, retry_after=7))
    assert paced.reserve() == 7
