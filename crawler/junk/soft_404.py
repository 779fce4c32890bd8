"""Pages that answer 200 with just what the site gives for a URL that cannot exist."""

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote

from crawler.dates import is_recent_change
from crawler.junk.novelty import hashes_of
from crawler.junk.questions import Allowance, Ask, Reply
from crawler.junk.spellings import plain_spelling, preference
from crawler.parse.page import PARSER_VERSION, ParsedPage
from crawler.urls.parameters import parameters_of, path_part
from crawler.urls.scope import Scope
from storage import marks, queries, relations
from storage.database import Database
from storage.marks import Mark
from storage.records import Crawl, Page

MAX_QUESTIONS = 1000

_MADE_UP_WORD = "qzjxkvwpfhgbd"
_MADE_UP_NUMBER = "987654321"
_MADE_UP = re.compile(f"{_MADE_UP_WORD}|{_MADE_UP_NUMBER}")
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


def is_made_up(target: str) -> bool:
    return _MADE_UP.search(target) is not None


def _has_digit(text: str) -> bool:
    return any(map(str.isdecimal, unquote(text)))


def _made_up(text: str) -> str:
    return _MADE_UP_NUMBER if text.isdecimal() else _MADE_UP_WORD


def are_several_pages(paths: Sequence[str]) -> bool:
    """Whether the paths are more than spellings of one URL."""
    spellings = {plain_spelling(path) for path in paths}
    return len(spellings) > 1 or (len(paths) > 1 and all("?" in path for path in paths))


def _is_same_notice(page: Page, made_up: ParsedPage) -> bool:
    if page.content and page.content.likeness == made_up.likeness:
        return True
    return page.facts.says_not_found and made_up.facts.says_not_found and page.facts.title == made_up.facts.title


class _Suspect(NamedTuple):
    id: int
    path: str
    made_up: str  # a path beside it that cannot exist


@dataclass
class Soft404Search:
    db: Database
    crawl: Crawl
    scope: Scope
    ask: Ask
    allowance: Allowance
    _replies: dict[str, Reply | None] = field(default_factory=dict)  # by made-up path

    def find(self) -> Iterator[tuple[int, str]]:
        """The id of each soft 404, with the made-up path that gave the same."""
        for ids in relations.listable_alike_or_not_found(self.db, self.crawl.walk):
            group = [_Suspect(url_id, path, made_up_beside(path)) for url_id, path in queries.with_paths(self.db, ids)]
            page = queries.page_by_id(self.db, ids[0])
            if page and self._is_worth_asking(group, page):
                for suspect in self._confirmed(group, page):
                    yield suspect.id, suspect.made_up

    def _is_worth_asking(self, group: list[_Suspect], page: Page) -> bool:
        """Where every URL gives the same page, that is one page which ignores the end of its URL.

        But the whole folder is gone if that is what the site's root gives for unknown URLs.
        """
        if page.facts.says_not_found:
            return True
        if not are_several_pages([suspect.path for suspect in group]):
            return False
        places = {_MADE_UP.split(suspect.made_up)[0] for suspect in group}
        if any(relations.has_other_content(self.db, place, group[0].id) for place in places):
            return True
        return "?" not in group[0].path and self._matches(group[0]._replace(made_up=f"/{_MADE_UP_WORD}"), page)

    def _confirmed(self, group: list[_Suspect], page: Page) -> list[_Suspect]:
        suspects = [suspect for suspect in group if not self._is_exempt(suspect.path)]
        confirmed = [suspect for suspect in suspects if self._matches(suspect, page)]
        is_a_notice = page.facts.says_not_found or len(hashes_of(page)) <= _BLOCKS_OF_A_NOTICE
        if confirmed and is_a_notice and self.crawl.is_partial:  # those that got no request are taken for the same
            unasked = [suspect for suspect in suspects if self._replies.get(suspect.made_up) is None]
            confirmed += filter(self._is_open_question, unasked)
        if page.facts.says_not_found:
            return confirmed
        # The site may show a real page for any unknown URL, and then that must not be lost.
        real = set(filter(self._is_named_by_made_up, confirmed))
        if not real and len(confirmed) == len(group) and not is_a_notice:
            real = {min(group, key=lambda suspect: preference(suspect.path))}
        return [suspect for suspect in confirmed if suspect not in real]

    def _is_exempt(self, path: str) -> bool:
        if path in self.crawl.start_paths or self.scope.is_kept(path):
            return True
        return "?" not in path and plain_spelling(path) in self._start_spellings

    @cached_property
    def _start_spellings(self) -> set[str]:
        return {"", *map(plain_spelling, self.crawl.start_paths)}

    def _matches(self, suspect: _Suspect, page: Page) -> bool:
        is_first_time = suspect.made_up not in self._replies
        may_ask = not self.allowance.is_spent and len(self._replies) < MAX_QUESTIONS
        if is_first_time and may_ask and self._is_open_question(suspect):
            self._replies[suspect.made_up] = self.ask(suspect.made_up)
        reply = self._replies.get(suspect.made_up)
        if reply is None or (page.content and page.content.parser_version != PARSER_VERSION):  # the last answer stands
            return self._is_marked(suspect)
        matches = reply.page is not None and _is_same_notice(page, reply.page)
        if is_first_time and not matches:
            self.allowance.note_miss()
        return matches

    def _is_open_question(self, suspect: _Suspect) -> bool:
        """A partial crawl has few requests left. It asks about notices and recent changes that have no mark yet."""
        page = queries.page_by_id(self.db, suspect.id) if self.crawl.is_partial else None
        if page is None:
            return True
        has_changed = is_recent_change(page.history.changed_at, int(time.time()))
        is_recent = has_changed or page.check.run >= self.crawl.first_run
        return (is_recent or page.facts.says_not_found) and not self._is_marked(suspect)

    def _is_marked(self, suspect: _Suspect) -> bool:
        return marks.evidence_for(self.db, Mark.SOFT_404, suspect.id) is not None

    def _is_named_by_made_up(self, suspect: _Suspect) -> bool:
        """Whether the made-up URL's page names it as its canonical, or links to it."""
        reply = self._replies.get(suspect.made_up)
        if reply is None or reply.page is None:
            return False
        canonical = reply.page.canonical and self.scope.path_of(reply.page.canonical)
        return suspect.path == canonical or suspect.path in reply.page.links.followed
