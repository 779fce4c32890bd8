"""Printing what `check` finds, so that one repeated problem hides no other."""

from collections import Counter

from crawler.cli.console import show
from crawler.sitemaps.problems import Level, Problem
from crawler.text import plural

_SHOWN_OF_A_KIND = 5
_MAX_KINDS = 200  # of each level


def show_problem(problem: Problem) -> None:
    line = f"{problem.file}:{problem.line}: {problem.level}: {problem.message}".replace("\n", " ")
    show(line, "red" if problem.level is Level.ERROR else "yellow")


class ProblemPrinter:
    def __init__(self) -> None:
        self._firsts: dict[str, Problem] = {}
        self._counts: Counter[str] = Counter()
        self._kinds: Counter[Level] = Counter()
        self._of_further_kinds = 0

    def add(self, problem: Problem) -> None:
        kind = problem.kind
        if kind not in self._firsts:
            if self._kinds[problem.level] == _MAX_KINDS:
                self._of_further_kinds += 1
                return
            self._kinds[problem.level] += 1
            self._firsts[kind] = problem
        self._counts[kind] += 1
        if self._counts[kind] <= _SHOWN_OF_A_KIND:
            show_problem(problem)

    def show_the_rest(self) -> None:
        for kind, first in self._firsts.items():
            if (rest := self._counts[kind] - _SHOWN_OF_A_KIND) > 0:
                show(f"And {plural(rest, f'more {first.level}')} like: {first.message}".replace("\n", " "), "dim")
        if self._of_further_kinds:
            show(f"And {plural(self._of_further_kinds, 'problem')} of other kinds.", "dim")
