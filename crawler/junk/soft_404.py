"""Pages that answer 200 with just what the site gives for a URL that cannot exist."""

import re
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from crawler.dates import is_recent_change
from crawler.junk.novelty import blocks_in
from crawler.junk.questions import Allowance, Ask, Reply
from crawler.junk.spellings import plain_spelling, preference
from crawler.parse.page import PARSER_VERSION, ParsedPage
from crawler.urls.parameters import parameters_of, path_part
from crawler.urls.scope import Scope
from storage import marks, queries, relations
from storage.database import Database
from storage.marks import Mark
from storage.packing import unpack_ids
from storage.records import Crawl, Page

MAX_QUESTIONS = 1000

_MADE_UP_WORD = "qzjxkvwpfhgbd"
_MADE_UP_NUMBER = "987654321"
_BLOCKS_OF_A_NOTICE = 8
_FILE_TYPE = re.compile(r"\.[A-Za-z]{2,5}$")


def made_up_beside(target: str) -> str:
    """Whatever may be an id is made up too, as many sites find a page by that and ignore the rest."""
    path = path_part(target)
    if parameters := parameters_of(target):
        ids = [parameter for parameter in parameters if _has_digit(parameter.value)] or parameters[-1:]
        pairs = [f"{name}={_made_up(value) if (name, value) in ids else value}" for name, value in parameters]
        return f"{path}?{'&'.join(pairs)}"
    *folders, name = path.rstrip("/").split("/")
    folders = [_made_up(folder) if _has_digit(folder) else folder for folder in folders]
    file_type = "".join(_FILE_TYPE.findall(name))
    final_slash = "/" if path.endswith("/") else ""
    return f"{'/'.join(folders)}/{_made_up(name.removesuffix(file_type))}{file_type}{final_slash}"


def _has_digit(text: str) -> bool:
    return any(map(str.isdecimal, unquote(text)))


def _made_up(text: str) -> str:
    return _MADE_UP_NUMBER if text.isdecimal() else _MADE_UP_WORD


def shared_place(target: str) -> str:
    """How both the URL and the made-up one begin."""
    return re.split(f"{_MADE_UP_WORD}|{_MADE_UP_NUMBER}", made_up_beside(target))[0]


def are_several_pages(paths: Sequence[str]) -> bool:
    """And not just spellings of one."""
    spellings = {plain_spelling(path) for path in paths}
    return len(spellings) > 1 or (len(paths) > 1 and all("?" in path for path in paths))


def is_same_notice(page: Page, made_up: ParsedPage) -> bool:
    if page.content and page.content.likeness == made_up.likeness:
        return True
    return page.facts.says_not_found and made_up.facts.says_not_found and page.facts.title == made_up.facts.title


def _is_more_than_a_notice(page: Page) -> bool:
    return len(unpack_ids(blocks_in(page).hashes)) > _BLOCKS_OF_A_NOTICE


class _Suspect(NamedTuple):
    id: int
    path: str


class Soft404Search:
    def __init__(self, db: Database, crawl: Crawl, scope: Scope, ask: Ask, allowance: Allowance) -> None:
        self._db = db
        self._crawl = crawl
        self._start_spellings = set(map(plain_spelling, crawl.start_paths))
        self._start_paths = crawl.start_paths
        self._scope = scope
        self._ask = ask
        self._allowance = allowance
        self._replies: dict[str, Reply | None] = {}

    def find(self) -> Iterator[tuple[int, str]]:
        """Each with the made-up path that gave the same."""
        for ids in relations.listable_alike_or_not_found(self._db, self._crawl.walk):
            group = [_Suspect(*pair) for pair in zip(ids, queries.paths_by_id(self._db, ids), strict=True)]
            page = queries.page_by_id(self._db, ids[0])
            if page and self._is_worth_asking(group, page):
                for suspect in self._confirmed(group, page):
                    yield suspect.id, made_up_beside(suspect.path)

    def _is_worth_asking(self, group: list[_Suspect], page: Page) -> bool:
        """Where every URL gives the same page, that is one page which ignores the end of its URL.

        Unless it is what the site's root gives for unknown URLs: then the whole folder is gone.
        """
        if page.facts.says_not_found:
            return True
        if not are_several_pages([suspect.path for suspect in group]):
            return False
        places = {shared_place(suspect.path) for suspect in group}
        if any(relations.has_other_content(self._db, place, group[0].id) for place in places):
            return True
        return "?" not in group[0].path and self._matches(_Suspect(group[0].id, f"/{_MADE_UP_WORD}"), page)

    def _confirmed(self, group: list[_Suspect], page: Page) -> list[_Suspect]:
        confirmed = [suspect for suspect in group if not self._is_exempt(suspect) and self._matches(suspect, page)]
        if confirmed and self._crawl.is_partial and (page.facts.says_not_found or not _is_more_than_a_notice(page)):
            confirmed += filter(self._is_unasked, (suspect for suspect in group if not self._is_marked(suspect)))
        if page.facts.says_not_found:
            return confirmed
        # The site may show a real page for any unknown URL, and then that must not be lost.
        real = {suspect for suspect in confirmed if self._is_named_by_made_up(suspect)}
        if not real and len(confirmed) == len(group) and _is_more_than_a_notice(page):
            real = {min(group, key=lambda suspect: preference(suspect.path))}
        return [suspect for suspect in confirmed if suspect not in real]

    def _is_exempt(self, suspect: _Suspect) -> bool:
        if suspect.path in self._start_paths or self._scope.is_kept(suspect.path):
            return True
        return "?" not in suspect.path and plain_spelling(suspect.path) in {"", *self._start_spellings}

    def _matches(self, suspect: _Suspect, page: Page) -> bool:
        path = made_up_beside(suspect.path)
        is_first_time = path not in self._replies
        may_ask = not self._allowance.is_spent and len(self._replies) < MAX_QUESTIONS
        if is_first_time and may_ask and self._is_open_question(suspect):
            self._replies[path] = self._ask(path)
        reply = self._replies.get(path)
        if reply is None or (page.content and page.content.parser_version != PARSER_VERSION):  # the last answer stands
            return self._is_marked(suspect)
        matches = reply.page is not None and is_same_notice(page, reply.page)
        if is_first_time and not matches:
            self._allowance.note_miss()
        return matches

    def _is_open_question(self, suspect: _Suspect) -> bool:
        """A partial crawl has few requests left. It asks about notices and recent changes that have no mark yet."""
        page = queries.page_by_id(self._db, suspect.id) if self._crawl.is_partial else None
        if page is None:
            return True
        is_recent = page.check.run >= self._crawl.first_run or is_recent_change(
            page.history.changed_at, int(time.time())
        )
        return (is_recent or page.facts.says_not_found) and not self._is_marked(suspect)

    def _is_unasked(self, suspect: _Suspect) -> bool:
        """For lack of requests. It is then taken for what the pages that look just like it are."""
        is_unanswered = self._replies.get(made_up_beside(suspect.path)) is None
        return is_unanswered and not self._is_exempt(suspect) and self._is_open_question(suspect)

    def _is_marked(self, suspect: _Suspect) -> bool:
        return marks.evidence_for(self._db, Mark.SOFT_404, suspect.id) is not None

    def _is_named_by_made_up(self, suspect: _Suspect) -> bool:
        """As its canonical, or in a link."""
        reply = self._replies.get(made_up_beside(suspect.path))
        if reply is None or reply.page is None:
            return False
        canonical = reply.page.canonical and self._scope.path_of(reply.page.canonical)
        return suspect.path == canonical or suspect.path in reply.page.links.followed
