"""How a job's sites share its budget and its time limit: by their sizes, and each leaves the rest to the next."""

import math
from collections.abc import Mapping, Sequence
from typing import Generic, TypeVar

from crawler.config.options import Options
from crawler.config.values import BudgetSize

LEAST = 10  # requests or seconds, so that a small site beside a big one gets past its start page

_NO_TIME = 0.001
_WORTH_A_TURN = 1 / 20  # of a budget

Site = TypeVar("Site")


def first_share(amount: float, sizes: Sequence[int]) -> float:
    """A site whose size is not known yet counts as the average of the others."""
    if amount <= 0 or amount == math.inf or len(sizes) == 1:
        return max(amount, 0)
    known = list(filter(None, sizes)) or [1]
    weights = [size or sum(known) / len(known) for size in sizes]
    least = min(LEAST, amount / len(sizes))
    return least + (amount - least * len(sizes)) * weights[0] / sum(weights)


class _Limits:
    """What is left of those of a job, or of one site's own."""

    def __init__(self, options: Options) -> None:
        self.whole_budget = options.budget
        self.budget = options.budget or BudgetSize()
        self.time_limit = options.time_limit


class Shares(Generic[Site]):
    """A site with a limit of its own has no share of the job's."""

    def __init__(self, common: Options, options: Mapping[Site, Options]) -> None:
        shared = _Limits(common)
        self._budgets = {site: _Limits(own) if own.budget else shared for site, own in options.items()}
        self._clocks = {site: shared if own.time_limit is None else _Limits(own) for site, own in options.items()}

    def limits_for(self, site: Site, waiting: Mapping[Site, int]) -> dict[str, object]:
        """By the names of their options. `waiting` has its size, and then those of the sites that come after it."""
        limits: dict[str, object] = {}
        budget, clock = self._budgets[site], self._clocks[site]
        if budget.whole_budget:
            sizes = [size for other, size in waiting.items() if self._budgets[other] is budget]
            requests, seconds = (first_share(left, sizes) for left in budget.budget)
            whole_requests = requests if requests == math.inf else round(requests)
            limits["budget"] = BudgetSize(max(1, whole_requests), max(_NO_TIME, seconds))
        if clock.time_limit is not None:
            sizes = [size for other, size in waiting.items() if self._clocks[other] is clock]
            limits["time_limit"] = first_share(clock.time_limit, sizes)
        return limits

    def end_turn(self, site: Site, requests: int, seconds: float) -> None:
        budget, clock = self._budgets[site], self._clocks[site]
        budget.budget = BudgetSize(budget.budget.requests - requests, budget.budget.seconds - seconds)
        if clock.time_limit is not None:
            clock.time_limit -= seconds

    def allows_another_turn(self, site: Site) -> bool:
        """A time limit does not, as it could pause a crawl that is ready to be published."""
        budget = self._budgets[site]
        whole = budget.whole_budget or BudgetSize()
        has_room = all(left >= size * _WORTH_A_TURN for left, size in zip(budget.budget, whole, strict=True))
        return has_room and self._clocks[site].time_limit is None
