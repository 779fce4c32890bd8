"""Tells a later page of a list, which a sitemap need not name, from an item that merely has a number."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from crawler.listing.verdicts import Verdicts
from crawler.urls.parameters import parameters_of, path_part, without_parameter
from storage import queries
from storage.records import Outcome, Page

_WORDS = "(?:[a-z]+[-_])?(?:paged?|pg|pagina|seite|strona|sayfa)(?:[-_]?(?:no|num|number))?"
_CURSOR = re.compile("after|before|cursor|page(?:from|until)", re.I)
_TURNS_A_PAGE = re.compile(rf"{_WORDS}|cpage|pagen_\d+|(?:limit)?start|offset|skip|{_CURSOR.pattern}", re.I)
_NUMBER_AT_THE_END = re.compile(r"(?<![\d%])([1-9]\d{0,5})(/|\.html?)?$")
_WORD_AT_THE_END = re.compile(rf"/({_WORDS}|[a-z]+)$|[-_,](page)$", re.I)
_WORD = re.compile(r"[^\W\d]+")
_WORDS_OF_A_PAGER = 3  # in a title, as in "Page 2 of 9"


class PageNumbering(NamedTuple):
    """One way to read a URL as a later page."""

    first_pages: list[str]  # how the first page may be spelled
    word: str  # for the number, if there is one
    before: str  # the number
    after: str


def _numberings_in(target: str) -> Iterator[PageNumbering]:
    for name, value in parameters_of(target):
        if value.isdecimal() or _CURSOR.fullmatch(name):
            before, _, after = target.rpartition(f"{name}={value}")
            yield PageNumbering([without_parameter(target, name)], name, f"{before}{name}=", after)
    path = path_part(target)
    number = _NUMBER_AT_THE_END.search(path)
    if number is None:
        return
    query = target[len(path) :]
    before = path[: number.start()]
    stems = {before.rstrip("/-_"): ""}
    if word := _WORD_AT_THE_END.search(before.rstrip("/-_")):
        stems[before[: word.start()]] = word[1] or word[2]
    for stem, named in stems.items():
        first_pages = [f"{stem}{ending}{query}" for ending in ("/", "", ".html", "/index.html")]
        yield PageNumbering(first_pages, named, before, target[number.end(1) :])


def _continues_title(first: str, later: str) -> bool:
    """It is the same, or adds something like "Page 2"."""
    first_words = set(_WORD.findall(first))
    later_words = set(_WORD.findall(later))
    added = len(later_words - first_words)
    is_numbered = any(map(str.isdecimal, later)) and added <= _WORDS_OF_A_PAGER
    return first_words <= later_words and (is_numbered or not added)


def is_later_page(verdicts: Verdicts, url_id: int) -> bool:
    path = queries.url_by_id(verdicts.db, url_id).path
    for numbering in _numberings_in(path):
        first = next(filter(None, (_page_at(verdicts, spelling) for spelling in numbering.first_pages)), None)
        page = first and _page_at(verdicts, path)
        if first and page and _continues(first, page, numbering, verdicts):
            return True
    return False


def _continues(first: Page, page: Page, numbering: PageNumbering, verdicts: Verdicts) -> bool:
    """Without a word such as "page" it takes more, as an item that is hidden here would never be reported."""
    first_title = first.facts.title or ""
    title = page.facts.title or ""
    has_its_title = _continues_title(first_title, title)
    is_a_list = page.activity.cards > 0
    if _TURNS_A_PAGE.fullmatch(numbering.word):
        return has_its_title or is_a_list
    is_a_sequel = title != first_title and _WORD.findall(title) == _WORD.findall(first_title)
    may_be_part_of_an_article = not numbering.word and numbering.before.endswith("/") and not is_a_sequel
    if not (has_its_title and (is_a_list or may_be_part_of_an_article)):
        return False
    return _is_a_url_of_its_own(verdicts, numbering, 2) and not _is_a_url_of_its_own(verdicts, numbering, 1)


def _page_at(verdicts: Verdicts, path: str) -> Page | None:
    """Through any redirects."""
    url_id = queries.id_of(verdicts.db, path)
    page = queries.page_by_id(verdicts.db, verdicts.aliases.lands_on(url_id)) if url_id else None
    return page if page and page.answer.outcome is Outcome.PAGE else None


def _is_a_url_of_its_own(verdicts: Verdicts, numbering: PageNumbering, number: int) -> bool:
    """A list has a page 2, and its page 1 is the first page again."""
    url_id = queries.id_of(verdicts.db, f"{numbering.before}{number}{numbering.after}")
    return url_id is not None and verdicts.stands_for[url_id] == url_id
