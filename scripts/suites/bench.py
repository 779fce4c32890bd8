"""What every suite works with: a scratch folder, and the crawler installed as a user would have it."""

import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from environment import ROOT, install, programs_with
from servers import Generated, Nginx
from stopwatch import Usage, measure

BASELINE_VERSION = "0.2.0"
BASELINE_COMMIT = "d3b8c23"
_BASELINE = f"git+{ROOT.as_uri()}@{BASELINE_COMMIT}"
PYTHON_DOCS = Path("/usr/share/doc/python3.11/html")
JAVA_DOCS = Path("/usr/share/doc/openjdk-17-doc/api")

Rows = Iterator[tuple[str, str]]
Result = TypeVar("Result")


@dataclass(frozen=True)
class Bench:
    work: Path
    pages: int  # the size for the suites that have one

    @cached_property
    def plain(self) -> Path:
        """The folder of programs of this checkout."""
        return _installed("plain", ".")

    @cached_property
    def with_extras(self) -> Path:
        return _installed("extras", ".[cluster,render]")

    @cached_property
    def baseline(self) -> Path:
        return programs_with(_BASELINE, name=f".venv/{BASELINE_COMMIT}")

    @cached_property
    def baseline_with_extras(self) -> Path:
        return programs_with(_BASELINE, "playwright", "distributed", name=f".venv/{BASELINE_COMMIT}-extras")

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.work))

    def run(self, *arguments: object, cwd: Path) -> Usage:
        return measure(self.plain / "crawler", *arguments, cwd=cwd)

    def crawl(self, site: Generated | Nginx, pages: int, *flags: object, programs: Path | None = None) -> Usage:
        """A first crawl, of which nothing is kept."""
        with tempfile.TemporaryDirectory(dir=self.work) as folder:
            usage = measure((programs or self.plain) / "crawler", "crawl", site.url, *flags, cwd=Path(folder))
        require_served(site, pages)
        return usage

    def side_by_side(self, run: Callable[[Path], Result], rounds: int, extras: bool = False) -> tuple[Result, Result]:
        """The medians of this checkout and of the baseline. They take turns, so that a busy spell falls on both."""
        versions = (self.with_extras, self.baseline_with_extras) if extras else (self.plain, self.baseline)
        ours, theirs = zip(*([run(programs) for programs in versions] for _ in range(rounds)), strict=True)
        return statistics.median_low(ours), statistics.median_low(theirs)

    def against_baseline(self, run: Callable[[Path], Usage], rounds: int, extras: bool = False) -> str:
        return compared(*self.side_by_side(run, rounds, extras))


def compared(now: Usage, before: Usage) -> str:
    return f"{now}; {BASELINE_VERSION} {before}; {before.seconds / now.seconds:.2f}× as fast"


def median(runs: list[Usage]) -> Usage:
    return statistics.median_low(runs)


def require_served(site: Generated | Nginx, pages: int) -> None:
    if (served := site.pages_served()) < pages:
        sys.exit(f"Only {served:,} of {pages:,} pages were fetched, so the time means nothing.")


def _installed(name: str, requirement: str) -> Path:
    programs = programs_with(requirement, name=f".venv/{name}")
    install(programs, "--force-reinstall", "--no-deps", ".")
    return programs
