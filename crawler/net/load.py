"""How many requests at once a site can take, judged round by round. It knows no clock and no thread."""

import math
from dataclasses import dataclass, field
from statistics import median, median_low
from typing import NamedTuple

_ROUND_SIZE = 8
_LEAST_USUAL_SECONDS = 0.05  # below this, the differences are mostly our own machine's
_SLOW = 2  # times the usual
_CURED = 0.75  # of the time before
_USUAL_DECAY = 0.98  # slowly, or a mix of fast and slow pages would start one trial after another
_HOLD = 8  # times as long as the round that failed


class Timing(NamedTuple):
    seconds: float
    in_flight: int  # when it was sent, itself included
    timed_out: bool = False


@dataclass
class Round:
    """The next few requests to be sent under one limit."""

    size: int
    sent: int = 0
    timings: list[Timing] = field(default_factory=list)

    @property
    def timed_out(self) -> bool:
        return 2 * sum(timing.timed_out for timing in self.timings) >= self.size

    @property
    def is_decided(self) -> bool:
        """One page that hangs must not hold up the round."""
        answered = sum(not timing.timed_out for timing in self.timings)
        return 4 * answered >= 3 * self.size or len(self.timings) == self.size or self.timed_out

    @property
    def seconds(self) -> float:
        unanswered = [math.inf] * (self.size - len(self.timings))
        return median_low([timing.seconds for timing in self.timings] + unanswered)

    @property
    def in_flight(self) -> float:
        return median(timing.in_flight for timing in self.timings)

    @property
    def duration(self) -> float:
        return self.size * self.seconds / self.in_flight


class _Trial(NamedTuple):
    """A lower limit, to see whether it makes answers faster."""

    limit_before: int
    seconds_before: float


class LoadLimit:
    def __init__(self, ceiling: int) -> None:
        self.limit = ceiling
        self._ceiling = ceiling
        self._round = Round(max(_ROUND_SIZE, ceiling))
        self._has_judged = False
        self._usual_seconds = _LEAST_USUAL_SECONDS
        self._trial: _Trial | None = None
        self._raised_from: int | None = None  # by the last round
        self._seconds_to_hold = 0.0
        self._limit_before_timeouts: int | None = None
        self._ignores_timeouts = False

    @property
    def sets_the_pace(self) -> bool:
        """A first trial proves nothing yet."""
        return (self._trial.limit_before if self._trial else self.limit) < self._ceiling

    @property
    def follows_timeouts(self) -> bool:
        """Whether the last round timed out."""
        return self._limit_before_timeouts is not None

    def join_round(self) -> Round | None:
        if self._round.sent == self._round.size:
            return None
        self._round.sent += 1
        return self._round

    def note(self, joined: Round, timing: Timing | None) -> None:
        """Without a timing, as for a quick error, the request gives up its place."""
        if joined is not self._round:
            return
        if timing is None:
            joined.sent -= 1
            return
        joined.timings.append(timing)
        if not self._has_judged and all(timing.in_flight == 1 for timing in joined.timings):
            self._usual_seconds = max(self._usual_seconds, timing.seconds)  # robots.txt and the start page come alone
        if joined.is_decided:
            self._judge(joined)

    def _judge(self, done: Round) -> None:
        trial = self._trial
        raised_from = self._raised_from
        self._trial = None
        self._raised_from = None
        self._has_judged = True
        if done.timed_out:
            self._after_timeouts(done, raised_from)
        else:
            self._after_answers(done, trial, raised_from)
        self._round = Round(max(_ROUND_SIZE, self.limit))

    def _after_timeouts(self, done: Round, raised_from: int | None) -> None:
        if self._ignores_timeouts:
            return
        self._limit_before_timeouts = self._limit_before_timeouts or self.limit
        if self.limit > 1:
            self._lower(done, raised_from)
        else:  # these pages hang at any load
            self.limit = self._limit_before_timeouts
            self._ignores_timeouts = True

    def _after_answers(self, done: Round, trial: _Trial | None, raised_from: int | None) -> None:
        self._limit_before_timeouts = None
        self._ignores_timeouts = False
        if trial and done.seconds > _CURED * trial.seconds_before:  # these pages are slow at any load
            self.limit = trial.limit_before
            self._usual_seconds = done.seconds
            self._seconds_to_hold = 0
        elif done.seconds <= _SLOW * self._usual_seconds:
            if done.seconds < self._usual_seconds:
                self._usual_seconds = max(done.seconds, self._usual_seconds * _USUAL_DECAY, _LEAST_USUAL_SECONDS)
            self._raise(done)
        elif done.in_flight == 1:
            self._usual_seconds = done.seconds
        elif self._lower_limit(raised_from) <= _CURED * done.in_flight:  # or else it could not show a cure
            self._trial = _Trial(self.limit, done.seconds)
            self._lower(done, raised_from)

    def _lower_limit(self, raised_from: int | None) -> int:
        return raised_from or max(self.limit // 2, 1)

    def _lower(self, done: Round, raised_from: int | None) -> None:
        self.limit = self._lower_limit(raised_from)
        if raised_from:
            self._seconds_to_hold = _HOLD * done.duration

    def _raise(self, done: Round) -> None:
        self._seconds_to_hold -= done.duration
        if self.limit < self._ceiling and self._seconds_to_hold <= 0:
            self._raised_from = self.limit
            self.limit = min(self.limit + max(self.limit // 2, 1), self._ceiling)
