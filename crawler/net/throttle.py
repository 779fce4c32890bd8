"""How the pace follows a site's answers: refusals widen the gap between requests, and slow answers allow fewer at once.

Both keep a slower pace only if it cures the trouble. They know no clock and no thread.
"""

import math
from collections import deque
from dataclasses import dataclass, field
from enum import Enum, auto
from statistics import fmean, median_high
from typing import NamedTuple

MAX_GAP = 5.0

_MIN_GAP = 0.0005
_MAX_FIRST_GAP = 0.05  # after a lull, the recent intervals say little about the pace
# A step is won back by about 20 good answers in a row, so a real limit refuses about one request in 20.
_STEP = 1.25
_RECOVERY_PER_ANSWER = 0.001
_MAX_RECOVERY = 0.1
_REFUSALS_TO_JUDGE = 4
_MAX_TOLERANCE = 1.5  # refusals for each good answer
_ANSWERS_UNTIL_RETEST = 3000
_MAX_CREDIT = 10
_SIGNS_OF_SICK_URLS = 6
_RECOVERY_PER_SICK_URL = 0.03

_ROUND_SIZE = 8
_LEAST_USUAL_SECONDS = 0.05  # below this, the differences are mostly our own machine's
_SLOW = 2  # times the usual
_CURED = 0.75  # of the time before
_USUAL_DECAY = 0.98  # slowly, or a mix of fast and slow pages would start one trial after another
_HOLD = 8  # times as long as the round that failed


class Purpose(Enum):
    """Decides what a request's answer says about the site."""

    FIRST_TRY = auto()
    RETRY = auto()  # says less, as the URL may hang or be refused at any load
    PROBE = auto()  # says nothing of the pace, as a cache may answer it


class Turn(NamedTuple):
    """The right to send one request now, with how things stood at that moment."""

    purpose: Purpose
    began_at: float
    interval: float  # since the request before, less any wait for Retry-After
    gap: float  # of the back-off
    in_flight: int  # with this request


@dataclass
class _Episode:
    """The requests that were sent since the back-off began."""

    accepted: int = 0
    seconds: float = 0.0
    accepted_when_slow: int = 0
    refused_when_slow: int = 0

    def note(self, turn: Turn, *, is_refused: bool) -> None:
        # Well below the pace at which the site has been accepting requests, no rate limit would refuse one.
        if turn.gap * self.accepted > _STEP * self.seconds:
            self.accepted_when_slow += not is_refused
            self.refused_when_slow += is_refused
        self.accepted += not is_refused
        self.seconds += turn.interval


@dataclass
class BackOff:
    """The gap that 429 and 503 answers call for."""

    gap: float = 0.0
    recent_intervals: deque[float] = field(default_factory=lambda: deque([_MAX_FIRST_GAP], maxlen=16))
    _episode: _Episode = field(default_factory=_Episode)
    _accepted_in_a_row: int = 0
    _gap_when_last_accepted: float = 0.0
    _tolerance: float = 0.0  # the refusals for each good answer that come at any pace, as from one sick backend
    _answers_until_retest: int = 0  # of that tolerance
    _credit: float = 0.0  # the refusals that it excuses now
    _retry_was_refused: bool = False  # since the last good answer
    _sick_signs: int = 0  # that some URLs are refused at any pace: their retries fail while other requests get through

    @property
    def sets_the_pace(self) -> bool:
        return self.gap > 0.7 * fmean(self.recent_intervals)

    def note(self, turn: Turn, *, is_refused: bool) -> None:
        self._retry_was_refused |= is_refused and turn.purpose is Purpose.RETRY
        if is_refused and self._sick_signs >= _SIGNS_OF_SICK_URLS:  # so it says nothing about the pace
            self._lower_gap(self.gap * (1 - _RECOVERY_PER_SICK_URL))
            return
        if turn.gap and self.gap:
            self._episode.note(turn, is_refused=is_refused)
        if is_refused:
            self._after_refusal(turn)
        else:
            self._after_good_answer(turn)

    def undo_last_refusals(self) -> None:
        """For when those since the last good answer have proved to be their pages' own."""
        self._sick_signs += self._retry_was_refused
        self._retry_was_refused = False
        self._lower_gap(self._gap_when_last_accepted)

    def _after_good_answer(self, turn: Turn) -> None:
        self._sick_signs = 0 if turn.purpose is Purpose.RETRY else self._sick_signs + self._retry_was_refused
        self._retry_was_refused = False
        self._answers_until_retest -= 1
        self._credit = min(self._credit + self._tolerance, _MAX_CREDIT) if self._answers_until_retest > 0 else 0
        self._accepted_in_a_row += 1
        recovery = min(_RECOVERY_PER_ANSWER * self._accepted_in_a_row, _MAX_RECOVERY)
        self._lower_gap(self.gap * (1 - recovery))
        self._gap_when_last_accepted = self.gap

    def _after_refusal(self, turn: Turn) -> None:
        if self._credit >= 1:
            self._credit -= 1
            return
        episode = self._episode
        # A run of refusals is no evidence: a limit by the minute refuses any pace until the minute is over.
        if episode.refused_when_slow >= _REFUSALS_TO_JUDGE and episode.accepted_when_slow and self._accepted_in_a_row:
            # Up to twice the refusals that were seen are excused. More than that may be a real limit.
            self._tolerance = min(2 * episode.refused_when_slow / episode.accepted_when_slow, _MAX_TOLERANCE)
            self._answers_until_retest = _ANSWERS_UNTIL_RETEST
            self._credit = _MAX_CREDIT
            self._lower_gap(0)
        elif turn.gap >= self.gap:  # once for all the requests that were under way together
            present_gap = max(self.gap, min(fmean(self.recent_intervals), _MAX_FIRST_GAP), _MIN_GAP)
            self.gap = min(present_gap * _STEP, MAX_GAP)
        self._accepted_in_a_row = 0

    def _lower_gap(self, gap: float) -> None:
        self.gap = min(self.gap, gap)
        if self.gap < _MIN_GAP:
            self.gap = 0.0
            self._episode = _Episode()


class _Trial(NamedTuple):
    """A lower limit is being tried, to see whether it makes answers faster."""

    limit_before: int
    seconds_before: float


class LoadLimit:
    """How many requests at once the site can take. It is judged by rounds: the first few answers under one limit."""

    def __init__(self, ceiling: int) -> None:
        self.limit = self._ceiling = ceiling
        self._seconds: list[float] = []  # of each answer in the round
        self._in_flight: list[int] = []  # as each was sent
        self._round_began_at = self._held_until = -math.inf
        self._usual_seconds = _LEAST_USUAL_SECONDS
        self._trial: _Trial | None = None
        self._raised_from: int | None = None  # by the last round

    @property
    def sets_the_pace(self) -> bool:
        """A first trial proves nothing yet."""
        return (self._trial.limit_before if self._trial else self.limit) < self._ceiling

    def note(self, turn: Turn, seconds: float, now: float) -> None:
        """`seconds` is infinite after a timeout.

        A retry may hang at any load, so it counts only in a trial, when there may be little else to send.
        """
        if turn.began_at < self._round_began_at or (turn.purpose is Purpose.RETRY and not self._trial):
            return
        self._seconds.append(seconds)
        self._in_flight.append(turn.in_flight if seconds < math.inf else self.limit)  # requests that hang pile up
        is_first_round = self._round_began_at == -math.inf
        if (
            is_first_round and max(self._in_flight) == 1 and seconds < math.inf
        ):  # robots.txt and the start page go alone
            self._usual_seconds = max(self._usual_seconds, seconds)
        size = max(_ROUND_SIZE, self.limit)
        if len(self._seconds) >= size or self._seconds.count(math.inf) >= size / 2:
            self._judge(median_high(self._seconds), median_high(self._in_flight), now)
            self._seconds.clear()
            self._in_flight.clear()
            self._round_began_at = now

    def _judge(self, seconds: float, in_flight: int, now: float) -> None:
        trial, self._trial = self._trial, None
        raised_from, self._raised_from = self._raised_from, None
        lower_limit = raised_from or self.limit // 2
        if trial and seconds == math.inf and self.limit > 1:  # timeouts hide how much a lower limit has helped
            self._trial = trial
            self.limit = lower_limit
        elif trial and seconds >= _CURED * trial.seconds_before:  # these pages are slow at any load
            self.limit = trial.limit_before
            self._usual_seconds = seconds
            self._held_until = now
        elif seconds <= _SLOW * self._usual_seconds:
            decayed = self._usual_seconds * _USUAL_DECAY if self._usual_seconds < math.inf else 0
            self._usual_seconds = min(self._usual_seconds, max(seconds, decayed, _LEAST_USUAL_SECONDS))
            if self.limit < self._ceiling and now >= self._held_until:
                self._raised_from = self.limit
                self.limit = min(self.limit + max(self.limit // 2, 1), self._ceiling)
        elif in_flight == 1:
            self._usual_seconds = seconds
        elif lower_limit <= _CURED * in_flight:  # or else it could not show a cure
            self._trial = _Trial(self.limit, seconds)
            self.limit = lower_limit
            if raised_from:
                self._held_until = now + _HOLD * (now - self._round_began_at)
