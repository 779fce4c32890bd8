"""Printing what `check` finds, so that one repeated problem hides no other."""

from collections import Counter

from crawler.cli.console import show
from crawler.cli.streams import standard_output
from crawler.sitemaps.problems import Problem, Severity
from crawler.text import plural

_SHOWN_OF_A_KIND = 5
_MAX_KINDS = 200  # of each severity


def show_problem(problem: Problem) -> None:
    line = f"{problem.file}:{problem.line}: {problem.severity}: {problem.message}".replace("\n", " ")
    _show(line, "red" if problem.severity is Severity.ERROR else "yellow")


def _show(line: str, style: str) -> None:
    with standard_output():
        show(line, style)


class ProblemPrinter:
    def __init__(self) -> None:
        self._firsts: dict[str, Problem] = {}
        self._counts: Counter[str] = Counter()
        self._kinds: Counter[Severity] = Counter()
        self._of_further_kinds = 0

    def add(self, problem: Problem) -> None:
        kind = problem.kind
        if kind not in self._firsts:
            if self._kinds[problem.severity] == _MAX_KINDS:
                self._of_further_kinds += 1
                return
            self._kinds[problem.severity] += 1
            self._firsts[kind] = problem
        self._counts[kind] += 1
        if self._counts[kind] <= _SHOWN_OF_A_KIND:
            show_problem(problem)

    def show_the_rest(self) -> None:
        for kind, first in self._firsts.items():
            if (rest := self._counts[kind] - _SHOWN_OF_A_KIND) > 0:
                _show(f"And {plural(rest, f'more {first.severity}')} like: {first.message}".replace("\n", " "), "dim")
        if self._of_further_kinds:
            _show(f"And {plural(self._of_further_kinds, 'problem')} of other kinds.", "dim")
