"""Junk that a fixed rule ends: traps past a limit, with the --exclude pattern for each, and links that log out."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple
from urllib.parse import unquote

from crawler.urls.forms import escape, shape_of
from crawler.urls.normalise import folder_of
from crawler.urls.parameters import path_part
from crawler.urls.shapes import repeated_segments
from storage.records import MAX_HOPS, Url, UrlState

MAX_LEVELS = 1000

_MAX_GROUPS = 10_000


class TrapKind(NamedTuple):
    description: str
    pattern: Callable[[str], str]  # from one of its paths


class Trap(NamedTuple):
    description: str
    pattern: str
    example: Url
    urls: int


def _long_urls(target: str) -> str:
    path = path_part(target)
    if len(path) < 200:
        return escape(path) + r"\?.{200}"
    return escape(folder_of(path[:40])) + ".{200}"


def _repeats(target: str) -> str:
    segments = "/" + "/".join(repeated_segments(target))
    return f"({escape(segments)}){{2}}(/|$)"


def _all_below_the_page(target: str) -> str:
    return escape(folder_of(path_part(target).rstrip("/"))) + "."


KINDS = {
    UrlState.LONG_URL: TrapKind("URLs of 2,048 characters or more", _long_urls),
    UrlState.REPEATING_PATH: TrapKind("a path that repeats itself", _repeats),
    UrlState.MIRRORED_LINK: TrapKind("relative links on a page that repeats one above it", _all_below_the_page),
    UrlState.ENDLESS_LEVELS: TrapKind(f"more than {MAX_LEVELS:,} levels deep", shape_of),
    UrlState.REDIRECT_CHAIN: TrapKind(f"more than {MAX_HOPS} redirects or canonicals in a row", shape_of),
}


def group_traps(trapped: Iterable[Url]) -> list[Trap]:
    """By kind and pattern, largest first."""
    counts: Counter[tuple[str, str]] = Counter()
    examples: dict[tuple[str, str], Url] = {}
    for url in trapped:
        kind = KINDS[url.state]
        key = (kind.description, kind.pattern(url.path))
        if key in counts or len(counts) < _MAX_GROUPS:
            counts[key] += 1
            examples.setdefault(key, url)
    return [Trap(*key, examples[key], count) for key, count in counts.most_common()]


_WORDS = (
    r"(?:log|sign)[-_]?(?:out|off)|abmelden|ausloggen|uitloggen|afmelden|d[eé]connexion|d[eé]connecter"
    r"|cerrar[-_]?sesi[oó]n|desconectar|disconnetti|wyloguj|logga[-_]?ut|logg?[-_]?u[td]|kirjaudu[-_]?ulos"
)
# A whole segment, name or value, but for one word such as "user" and a file type.
_LOGOUT = re.compile(rf"(?<=[/?&=:])(?:[a-z]+[-_.]?)?(?:{_WORDS})(?:\.\w+)?(?=[/?&=;]|$)", re.I)
_WORD = re.compile(_WORDS, re.I)


def logs_out(site: str, target: str, keep: tuple[str, ...]) -> bool:
    """Whether the link may end the crawl's session. A --keep pattern exempts it only by spelling out the word."""
    if not _LOGOUT.search(unquote(target)):
        return False
    return not any(re.search(pattern, site + target) for pattern in keep if _WORD.search(pattern))
