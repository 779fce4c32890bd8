"""How a job's sites share its budget and its time limit: by their sizes, and each leaves the rest to the next."""

import math
from collections.abc import Sequence

from crawler.api.site_run import SiteRun
from crawler.config.given import Given
from crawler.config.options import Options
from crawler.config.values import BudgetSize

LEAST = 10  # requests or seconds, so that a small site beside a big one gets past its start page

_NO_TIME = 0.001
_WORTH_A_TURN = 1 / 20  # of a budget


def first_share(amount: float, sizes: Sequence[int]) -> float:
    """A site whose size is not known yet counts as the average of the others."""
    if amount <= 0 or amount == math.inf or len(sizes) == 1:
        return max(amount, 0)
    known = list(filter(None, sizes)) or [1]
    weights = [size or sum(known) / len(known) for size in sizes]
    least = min(LEAST, amount / len(sizes))
    return least + (amount - least * len(sizes)) * weights[0] / sum(weights)


class _Limits:
    """What is left of the budget and the time limit of a job, or of one site's own."""

    def __init__(self, options: Options) -> None:
        self.whole_budget = self.budget_left = options.budget or BudgetSize()
        self.time_left = options.time_limit


class Shares:
    """A site with a limit of its own has no share of the job's."""

    def __init__(self, common: Options, runs: Sequence[SiteRun]) -> None:
        shared = _Limits(common)
        self._budgets = {run: _Limits(run.options) if run.options.budget else shared for run in runs}
        self._clocks = {run: shared if run.options.time_limit is None else _Limits(run.options) for run in runs}

    def limits_for(self, run: SiteRun, later: Sequence[SiteRun]) -> Given:
        """For one turn. The turns of the `later` sites will follow."""
        limits: dict[str, object] = {}
        budget, clock = self._budgets[run], self._clocks[run]
        if budget.whole_budget != BudgetSize():
            sizes = [other.size for other in (run, *later) if self._budgets[other] is budget]
            requests, seconds = (first_share(left, sizes) for left in budget.budget_left)
            whole_requests = requests if requests == math.inf else round(requests)
            limits["budget"] = BudgetSize(max(1, whole_requests), max(_NO_TIME, seconds))
        if clock.time_left is not None:
            sizes = [other.size for other in (run, *later) if self._clocks[other] is clock]
            limits["time_limit"] = first_share(clock.time_left, sizes)
        return Given(limits)

    def end_turn(self, run: SiteRun, requests: int, seconds: float) -> None:
        budget, clock = self._budgets[run], self._clocks[run]
        budget.budget_left = BudgetSize(budget.budget_left.requests - requests, budget.budget_left.seconds - seconds)
        if clock.time_left is not None:
            clock.time_left -= seconds

    def allows_another_turn(self, run: SiteRun) -> bool:
        """Never under a time limit, as a second turn could pause a crawl that is ready to be published."""
        budget = self._budgets[run]
        amounts = zip(budget.budget_left, budget.whole_budget, strict=True)
        return self._clocks[run].time_left is None and all(left >= whole * _WORTH_A_TURN for left, whole in amounts)
