"""What the pages that a partial crawl has checked with no hint say of those that it has not checked."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from storage.records import Choice

_LEAST_AT_RANDOM = 10  # pages, to overrule the others
_LEAST_FOR_A_SHARE = 5  # lost pages
_SHARE_OF_A_BAD_NIGHT = 0.3
_MARGIN = 2  # lost pages that a small sample may have missed by chance
_RISE_A_RUN = 0.02


@dataclass
class Sample:
    size: int = 0
    lost: Counter[str] = field(default_factory=Counter)  # by reason
    failing: int = 0

    def count_lost(self) -> int:
        return self.lost.total()


@dataclass
class Samples:
    """The stalest pages may all be of one section, so once some are lost, others are drawn at random."""

    whole: Sample = field(default_factory=Sample)
    at_random: Sample = field(default_factory=Sample)  # a part of the whole

    def add(self, choice: Choice, lost_for: str | None, is_failing: bool) -> None:
        """`lost_for` is the reason for which the page would vanish, if it would."""
        for sample in (self.whole, self.at_random) if choice is Choice.AT_RANDOM else (self.whole,):
            sample.size += 1
            sample.failing += is_failing
            if lost_for:
                sample.lost[lost_for] += 1

    def suggest_a_bad_night(self, allowed_share: float) -> bool:
        """Whether the losses may be a bad night's, even if they are too few for the guard to be sure."""
        if allowed_share > _SHARE_OF_A_BAD_NIGHT:  # heavy losses are expected, as after --force
            return self.lose_more_than(min(1, allowed_share))
        lost, size = self.whole.count_lost(), self.whole.size
        may_be_one = lost > allowed_share * size and lost + _MARGIN > _SHARE_OF_A_BAD_NIGHT * size
        return may_be_one and not self.overrule(Sample.count_lost, _SHARE_OF_A_BAD_NIGHT)

    def overrule(self, count: Callable[[Sample], int], allowed_share: float) -> bool:
        """Whether the pages that were drawn at random are enough, and are within the share."""
        return self.at_random.size >= _LEAST_AT_RANDOM and count(self.at_random) <= allowed_share * self.at_random.size

    def lose_more_than(self, share: float) -> bool:
        """Whether the losses pass the share by more than chance would explain."""
        size = self.whole.size
        by_chance = 2 * math.sqrt(size * share * (1 - share))
        return self.whole.count_lost() > size * share + by_chance and not self.overrule(Sample.count_lost, share)

    def usual_loss_after(self, before: float, listed: int, *, is_forced: bool) -> float:
        """The share that a sample may lose besides --max-shrink, as a page that was checked weeks ago may be gone.

        Unless the user forces it, it rises slowly. It falls as the rest of the site gets checked.
        """
        sample = self.at_random if self.at_random.size >= _LEAST_AT_RANDOM else self.whole
        loss = sample.count_lost() / max(sample.size, 1)
        most = 1 if is_forced and sample.count_lost() >= _LEAST_FOR_A_SHARE else before + _RISE_A_RUN
        return max(min(loss, most), before - self.whole.size / listed)
