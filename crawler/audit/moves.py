"""The verdict on an old URL after a move, from the answers on its way."""

import re
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from crawler.content.blocks import NO_TEXT
from crawler.text import plural, sentence_case
from crawler.urls.normalise import folder_of, is_index_file, normalised, split
from crawler.urls.parameters import parameters_of, path_part, strip_parameters
from storage.moves import MoveRow

_ERROR_PAGE = re.compile(r"/(error[/-]?)?(404|(page-)?not-?found)(/|\.\w+)?(\?.*)?", re.I)


class MoveVerdict(StrEnum):
    """From worst to best."""

    NOT_CHECKED = "not-checked"
    LOOP = "loop"
    DEAD = "dead"
    NOT_INDEXABLE = "not-indexable"
    TO_HOME = "to-home"
    CHAIN = "chain"
    TEMPORARY = "temporary"
    MOVED = "moved"
    KEPT = "kept"


RIGHT = (MoveVerdict.MOVED, MoveVerdict.KEPT)


class Appearance(NamedTuple):
    title: str | None
    text: int  # a fingerprint
    likeness: int | None  # None for a blank page, or a shell that scripts fill


class Hop(NamedTuple):
    """What one URL answered, with the verdict on that answer alone."""

    url: str
    verdict: MoveVerdict = MoveVerdict.KEPT
    detail: str = ""
    status: int | None = None
    location: str | None = None
    content: Appearance | None = None  # of an HTML page


def judge_move(old_url: str, way: Sequence[Hop], home: Hop | None, made_up: Hop | None) -> MoveRow:
    """`way` ends on a redirect only if it has no end.

    `home` and `made_up` are where the root and a made-up URL lead, near the end of the way.
    """
    last = way[-1]
    hops = len(way) if last.location else len(way) - 1
    verdict, detail = _verdict_on(way, home, made_up)
    return MoveRow(old_url, last.url, last.status, hops, verdict, detail)


def _verdict_on(way: Sequence[Hop], home: Hop | None, made_up: Hop | None) -> tuple[MoveVerdict, str]:
    first, last = way[0], way[-1]
    if last.location:
        return MoveVerdict.LOOP, "Its redirects never end"
    is_a_page = last.verdict in (MoveVerdict.KEPT, MoveVerdict.NOT_INDEXABLE)
    if is_a_page and _is_error_page(last) and not _is_error_page(first):
        return MoveVerdict.DEAD, "A soft 404: it leads to the site's error page"
    if last.verdict is not MoveVerdict.KEPT:
        return last.verdict, sentence_case(last.detail)
    if len(way) > 1 and _falls_back_to_home(first, last, home):
        return MoveVerdict.TO_HOME, "Google may take a redirect to the home page for a 404"
    if made_up and _ends_like(made_up, first, last) and not _is_home(_bare_target(first), home):
        if last.content and last.content.likeness is None:
            return MoveVerdict.NOT_CHECKED, "Without scripts, it cannot be told from a made-up URL"
        return MoveVerdict.DEAD, "A soft 404: a made-up URL gives the same page"
    if len(way) > 2:
        return MoveVerdict.CHAIN, f"{plural(len(way) - 1, 'redirect')}, first to {way[1].url}"
    return first.verdict, first.detail


def _is_error_page(hop: Hop) -> bool:
    return bool(_ERROR_PAGE.fullmatch(split(hop.url)[1]))


def _ends_like(made_up: Hop, first: Hop, last: Hop) -> bool:
    """A real page may serve as the catch-all. Then a made-up URL redirects to that page, or names it as canonical."""
    if made_up.verdict is not MoveVerdict.KEPT or _bare_target(made_up) == _bare_target(first):
        return False
    if last.content and made_up.content and last.content.likeness is not None:
        return last.content.likeness == made_up.content.likeness
    return last.content is not None and last.content == made_up.content


def _falls_back_to_home(first: Hop, last: Hop, home: Hop | None) -> bool:
    """On any origin, as the old home page has rightly moved to the new one. A rule for all URLs may leave a query."""
    old, new = _bare_target(first), _bare_target(last)
    if parameters_of(old) == parameters_of(new):
        old, new = path_part(old), path_part(new)
    elif home and home.content and last.content and last.content.text == home.content.text != NO_TEXT:
        new = path_part(new)
    return _is_home(new, home) and not _is_home(old, home)


def _is_home(target: str, home: Hop | None) -> bool:
    return _as_folder(target) in ("", home and _as_folder(_bare_target(home)))


def _bare_target(hop: Hop) -> str:
    return strip_parameters(split(normalised(hop.url))[1])


def _as_folder(target: str) -> str:
    return (folder_of(target) if is_index_file(target) else target).rstrip("/")
