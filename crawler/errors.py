"""The ways a job can end badly. Each message names the cause and the next step."""

import importlib.util
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

_RESERVE_BYTES = 4 << 20  # to record and to say that memory has run out


class CrawlError(Exception):
    """A crawl ended without publishing. The old sitemap is untouched."""

    exit_code = 1
    results: Sequence[Any] = ()  # of a job of several sites: each one's CrawlResult, or its error


class CrawlFailed(CrawlError):
    """The site or the state file could not be used, or nothing was listable."""


class CrawlPaused(CrawlError):
    """The time limit came, or the site went down. The same call continues the crawl."""

    exit_code = 3


class PublishRefused(CrawlError):
    """The new sitemap looked too much worse than the old one."""

    exit_code = 4


class StateInUse(CrawlError):
    """Another crawler is using the state file."""

    exit_code = 5


class UsageError(ValueError):
    """A wrong option, unreadable input or an unwritable output."""

    exit_code = 2
    results: Sequence[Any] = ()


def require_extra(extra: str, package: str, *, needed_by: str) -> None:
    if not importlib.util.find_spec(package):
        raise UsageError(
            f"{needed_by} needs the {extra} extra. From a checkout of sitemap-crawl: pip install '.[{extra}]'; "
            f"with pipx: pipx inject sitemap-crawl {package}"
        )


def exit_code_of(error: Exception) -> int:
    return error.exit_code if isinstance(error, CrawlError | UsageError) else 1


class Interrupted(BaseException):
    """Ctrl-C or SIGTERM, on the command line."""

    def __init__(self, number: int) -> None:
        self.exit_code = 128 + number


@contextmanager
def shortages_explained(advice: str) -> Iterator[None]:
    """Turns running out of memory or threads into CrawlFailed."""
    reserve = bytes(_RESERVE_BYTES)
    try:
        yield
    except MemoryError:
        del reserve
        raise CrawlFailed(f"Out of memory: {advice}.") from None
    except RuntimeError as error:
        if not str(error).startswith(("can't start new thread", "can't allocate")):
            raise
        raise CrawlFailed(f"Out of threads, or of the memory for them: {advice}.") from None
