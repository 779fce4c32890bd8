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
    """The first that holds is given."""

    NOT_CHECKED = "not-checked"
    LOOP = "loop"
    DEAD = "dead"
    NOT_INDEXABLE = "not-indexable"
    TO_HOME = "to-home"
    CHAIN = "chain"
    TEMPORARY = "temporary"
    MOVED = "moved"
    KEPT = "kept"

    @property
    def is_right(self) -> bool:
        return self in (MoveVerdict.MOVED, MoveVerdict.KEPT)


class Hop(NamedTuple):
    """What one URL answered."""

    url: str
    status: int | None = None
    location: str | None = None
    how: str = ""  # it redirects
    is_permanent: bool = False
    failure: str | None = None
    refusal: str | None = None  # of this crawler, which says nothing of the page
    barrier: str | None = None  # to indexing it
    text: int = NO_TEXT  # the fingerprint of its page


def judge_move(old_url: str, way: Sequence[Hop], home: Hop | None) -> MoveRow:
    """`way` ends on a redirect only if it has no end. `home` is where the last URL's own root leads."""
    last = way[-1]
    hops = len(way) if last.location else len(way) - 1
    verdict, detail = _verdict_on(way, home)
    return MoveRow(old_url, last.url, last.status, hops, verdict, detail)


def _verdict_on(way: Sequence[Hop], home: Hop | None) -> tuple[MoveVerdict, str]:
    *redirects, last = way
    if last.refusal:
        return MoveVerdict.NOT_CHECKED, sentence_case(last.refusal)
    if last.location:
        return MoveVerdict.LOOP, "Its redirects never end"
    if last.failure:
        return MoveVerdict.DEAD, sentence_case(last.failure)
    if _is_error_page(last) and not _is_error_page(way[0]):
        return MoveVerdict.DEAD, "A soft 404: it leads to the site's error page"
    if last.barrier:
        return MoveVerdict.NOT_INDEXABLE, sentence_case(last.barrier)
    if not redirects:
        return MoveVerdict.KEPT, ""
    if _falls_back_to_home(way[0], last, home):
        return MoveVerdict.TO_HOME, "Google may take a redirect to the home page for a 404"
    if len(redirects) > 1:
        return MoveVerdict.CHAIN, f"{plural(len(redirects), 'redirect')}, first to {redirects[1].url}"
    return MoveVerdict.MOVED if redirects[0].is_permanent else MoveVerdict.TEMPORARY, redirects[0].how


def _is_error_page(hop: Hop) -> bool:
    return bool(_ERROR_PAGE.fullmatch(split(hop.url)[1]))


def _falls_back_to_home(first: Hop, last: Hop, home: Hop | None) -> bool:
    """On any origin, as the old home page has rightly moved to the new one. A rule for all URLs may leave a query."""
    old = _bare_target(first.url)
    new = _bare_target(last.url)
    if parameters_of(old) == parameters_of(new):
        old, new = path_part(old), path_part(new)
    elif home and last.text == home.text != NO_TEXT:
        new = path_part(new)
    homes = ("", _as_folder(_bare_target(home.url))) if home else ("",)
    return _as_folder(new) in homes and _as_folder(old) not in homes


def _bare_target(url: str) -> str:
    return strip_parameters(split(normalised(url))[1])


def _as_folder(target: str) -> str:
    return (folder_of(target) if is_index_file(target) else target).rstrip("/")
