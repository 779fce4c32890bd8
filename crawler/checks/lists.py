"""What a list's cards say of the pages that they lead to."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from crawler.content.cards import have_the_same_words
from crawler.junk.steps import numbered_series, turned_parameter
from crawler.urls.parameters import is_variant, path_part
from storage.hints import Clue

_KEPT = 4  # cards for each URL, as several lists may each show it in their own way
_LEAST_ENTRIES = 3

_NUMBER = re.compile(r"\d{1,9}")
_LAST_NUMBER = re.compile(r"\d+\D*$")
_PAGE_NUMBER = re.compile(r"[/_-]?(?:[^\W\d]{1,8}[/_-]?)?\d{1,3}(?:/|\.html?)?")
_ENDING = re.compile(r"/$|\.html?$")


def with_new_card(seen: Sequence[int], card: int) -> tuple[list[int], Clue]:
    """The cards to keep for a URL, the newest first, and what the new one says. A new count pushes no card out."""
    with_other_words = [other for other in seen if not have_the_same_words(card, other)]
    kept = [card, *with_other_words][:_KEPT]
    if not seen:
        return kept, Clue.FIRST_CARD
    return kept, Clue.CARD if len(with_other_words) == len(seen) else Clue.COUNT


def entries_among(cards: Mapping[str, int], path: str) -> dict[str, int]:
    """A list's pager, filters and sort orders look like cards too. Where most are such links, they are its entries."""
    others = {link: card for link, card in cards.items() if not _is_a_view(link, path)}
    return others if 2 * len(others) >= len(cards) or len(others) >= _LEAST_ENTRIES else dict(cards)


def _is_a_view(link: str, path: str) -> bool:
    varies_the_query = "?" in link and (is_variant(link, path) or link.startswith(f"{path}?"))
    return varies_the_query or _is_in_the_same_list(link, path) or _is_in_the_same_list(path, link)


def gaps(before: Sequence[int], now: Iterable[int]) -> list[int]:
    """The cards that vanished from between two that stayed. Those at either end may merely have moved a page on."""
    staying = set(now)
    places = [place for place, card in enumerate(before) if card in staying]
    return [card for card in before[places[0] : places[-1]] if card not in staying] if places else []


def later_pages(path: str, links: Iterable[str]) -> list[str]:
    """The pages of the same list that have higher numbers, the next one first."""
    later = [link for link in links if _numbers(link) > _numbers(path) and _is_in_the_same_list(link, path)]
    series = _NUMBER.sub("#", path)
    # A filter adds a number too, and page 1 is mostly the first page again.
    return sorted(later, key=lambda link: (_NUMBER.sub("#", link) != series, _numbers(link)[-1] == 1, _numbers(link)))


def has_earlier_page(path: str, links: Iterable[str]) -> bool:
    return any(_numbers(link) < _numbers(path) and _is_in_the_same_list(path, link) for link in links)


def before_the_number(later_page: str) -> str:
    """How all later pages of its list begin."""
    return _LAST_NUMBER.sub("", later_page)


def last_page(later_page: str, known: Iterable[str]) -> str:
    series = _NUMBER.sub("#", later_page)
    return max([later_page, *(path for path in known if _NUMBER.sub("#", path) == series)], key=_numbers)


def _is_in_the_same_list(link: str, path: str) -> bool:
    if turned_parameter(link, path) or numbered_series(link, path):
        return True
    stem = _ENDING.sub("", path)
    return link.startswith(stem) and _PAGE_NUMBER.fullmatch(link, len(stem)) is not None


@lru_cache(1024)  # as each link is compared with its page, and then with the other links
def _numbers(path: str) -> tuple[int, ...]:
    return tuple(map(int, _NUMBER.findall(path)))


def kind_of_list(path: str) -> str:
    """Its first folder, as lists that share one mostly share a template."""
    folder, _, rest = path_part(path).strip("/").partition("/")
    if not rest:
        return "/*" if folder else "/"
    return f"/{_NUMBER.sub('#', folder)}/*"
