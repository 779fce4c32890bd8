"""How a job's sites share its budget and its time limit: by their sizes, and each leaves the rest to the next."""

import math
from collections.abc import Mapping, Sequence
from typing import Generic, TypeVar

from crawler.config.options import Options
from crawler.config.values import BudgetSize

LEAST = 10  # requests or seconds, so that a small site beside a big one gets past its start page

_NO_TIME = 0.001

Site = TypeVar("Site")


def first_share(amount: float, sizes: Sequence[int]) -> float:
    """A site whose size is not known yet counts as the average of the others."""
    if amount <= 0 or amount == math.inf or len(sizes) == 1:
        return max(amount, 0)
    known = list(filter(None, sizes)) or [1]
    weights = [size or sum(known) / len(known) for size in sizes]
    least = min(LEAST, amount / len(sizes))
    return least + (amount - least * len(sizes)) * weights[0] / sum(weights)


class Shares(Generic[Site]):
    """The sites come in their turns' order. One with a limit of its own has no share of that limit."""

    def __init__(self, common: Options, options: Mapping[Site, Options], sizes: Mapping[Site, int]) -> None:
        self._budget = common.budget or BudgetSize()
        self._time_limit = common.time_limit or 0
        has_a_time_limit = common.time_limit is not None
        self._on_the_budget = {site: sizes[site] for site in options if common.budget and not options[site].budget}
        self._on_the_clock = {
            site: sizes[site] for site in options if has_a_time_limit and options[site].time_limit is None
        }

    def limits_for(self, site: Site) -> dict[str, object]:
        """By the names of their options."""
        limits: dict[str, object] = {}
        if site in self._on_the_budget:
            requests, seconds = (first_share(left, list(self._on_the_budget.values())) for left in self._budget)
            whole_requests = requests if requests == math.inf else round(requests)
            limits["budget"] = BudgetSize(max(1, whole_requests), max(_NO_TIME, seconds))
        if site in self._on_the_clock:
            limits["time_limit"] = first_share(self._time_limit, list(self._on_the_clock.values()))
        return limits

    def end_turn(self, site: Site, requests: int, seconds: float) -> None:
        if self._on_the_budget.pop(site, None) is not None:
            self._budget = BudgetSize(self._budget.requests - requests, self._budget.seconds - seconds)
        if self._on_the_clock.pop(site, None) is not None:
            self._time_limit -= seconds
