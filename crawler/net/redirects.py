"""Following redirects. The crawl itself does not: it records each one, and queues its target."""

from collections.abc import Callable
from typing import Protocol, TypeVar

MAX_REDIRECTS = 20


class _MayRedirect(Protocol):
    @property
    def location(self) -> str | None: ...


Result = TypeVar("Result", bound=_MayRedirect)


def _location(result: _MayRedirect) -> str | None:
    return result.location


def follow_redirects(
    url: str,
    request: Callable[[str], Result],
    next_url: Callable[[Result], str | None] = _location,
    limit: int = MAX_REDIRECTS,
) -> Result:
    """The last result: one for which `next_url` gives None, or the one after `limit` redirects."""
    result = request(url)
    for _ in range(limit):
        target = next_url(result)
        if target is None:
            break
        result = request(target)
    return result
