"""URL shapes that never end, and the --exclude pattern for each."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from crawler.urls.normalise import MAX_LENGTH, folder_of, is_index_file

MAX_LEVELS = 1000
MAX_FACETS = 1000

LONG, REPEAT, MIRROR, DEEP, FACETS, CHAIN = (
    f"trap:{kind}" for kind in ["long", "repeat", "mirror", "deep", "facets", "chain"]
)
DESCRIPTIONS = {
    LONG: "URLs of 2,048 characters or more",
    REPEAT: "a path that repeats itself",
    MIRROR: "relative links on a page that repeats one above it",
    DEEP: f"more than {MAX_LEVELS:,} levels deep",
    FACETS: "filter combinations that are never listable",
    CHAIN: "more than 20 redirects or canonicals in a row",
}


@dataclass(frozen=True)
class Trap:
    description: str
    pattern: str
    example: str
    urls: int


def trap_in(site: str, target: str) -> str | None:
    """The trap that a URL shows by its spelling alone."""
    if len(site) + len(target) > MAX_LENGTH:
        return LONG
    return REPEAT if _repeated_run(target) else None


def _repeated_run(target: str) -> list[str] | None:
    """Segments that stand more than three times in a row."""
    segments = target.partition("?")[0].split("/")[1:]
    if len(segments) - len(set(segments)) < 3:
        return None
    for size in range(1, len(segments) // 4 + 1):
        matching = 0
        for at in range(size, len(segments)):
            matching = matching + 1 if segments[at] == segments[at - size] else 0
            if matching == 3 * size:
                return segments[at - size + 1 : at + 1]
    return None


def facet_path(target: str) -> str | None:
    """The path of a URL with three or more parameters."""
    path, _, query = target.partition("?")
    return path if query.count("&") >= 2 else None


def paths_above(target: str) -> list[str]:
    """The paths that this one extends by more than a slash, and whose relative links lead elsewhere."""
    folder = folder_of(target)
    own = target.partition("?")[0] == folder or is_index_file(target)
    above = [folder[: at + extra] for at, char in enumerate(folder) if char == "/" for extra in (0, 1)]
    return above[1 : -2 if own else -1]


def shape_of(target: str) -> str:
    """A pattern for the URLs that differ from this one only in their numbers and their parameters' values."""
    path, _, query = target.partition("?")
    shape = r"\d+".join(_escape(part) for part in re.split(r"(?<!%)(?<!%\d)\d+", path))
    if not query:
        return shape + "$"
    name, equals, _ = query.partition("&")[0].partition("=")
    return shape + r"\?" + (_escape(name) + "=" if equals else "")


def pattern_for(trap: str, target: str) -> str:
    path = target.partition("?")[0]
    if trap == REPEAT:
        return f"({_escape('/' + '/'.join(_repeated_run(target) or []))}){{2}}(/|$)"
    if trap == FACETS:
        return _escape(path) + r"\?.*&.*&"
    if trap == LONG:
        return _escape(path) + r"\?.{200}" if len(path) < 200 else _escape(folder_of(path[:40])) + ".{200}"
    if trap == MIRROR:
        return _escape(folder_of(path.rstrip("/"))) + "."
    return shape_of(target)


def name_traps(parked: Iterable[tuple[str, str]]) -> list[Trap]:
    """Groups (trap, path) pairs by their pattern, largest first."""
    counts: Counter[tuple[str, str]] = Counter()
    examples: dict[tuple[str, str], str] = {}
    for trap, target in parked:
        key = (trap, pattern_for(trap, target))
        if key in counts or len(counts) < 10_000:
            counts[key] += 1
            examples.setdefault(key, target)
    return [Trap(DESCRIPTIONS[key[0]], key[1], examples[key], count) for key, count in counts.most_common()]


def _escape(text: str) -> str:
    return re.escape(text).replace(r"\-", "-")
