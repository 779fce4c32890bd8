"""A page's content as short hashes, by which it is compared with other pages."""

import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from itertools import groupby, pairwise
from urllib.parse import unquote, unquote_plus

from crawler.content.main_part import BREAK, MainPart, without_spaces
from crawler.urls.parameters import is_variant, path_part
from crawler.urls.shapes import date_in
from storage.packing import checksum, pack_ids
from storage.records import Blocks

_MAX_CHARACTERS = 200
_WORD = re.compile(r"\d+|[^\W\d_]+")
_NAMES_BESIDE_A_NUMBER = 2  # a weekday's and a month's, in whatever language
_MAX_NAME = 14
_MOST_WEEKS = 53

MAX_BLOCKS = 256  # of each kind
NO_TEXT = 0

_NOTICE_BYTES = 600
_GIST_BYTES = 1000
_REFERENCE_NUMBER = re.compile(rb"(?=[a-f.:-]{0,11}\d)[0-9a-f.:-]{12,}", re.I)
_OPENING_BLOCKS = 2  # a heading and a sentence
_NUMBERS_IN_A_RESULT = range(3, 13)  # a month's grid has more
_NOT_FOUND = re.compile(
    r"\b404\b|not (?:be )?found|nicht gefunden|niet gevonden|introuvable|non trouvée|no encontrada|não encontrada"
    r"|non trovata|nie znaleziono|hittades inte|bulunamadı|не найден|見つかりません|未找到|找不到|찾을 수 없",  # noqa: RUF001
    re.I,
)


def _words(text: str) -> list[str]:
    return [word.lstrip("0") or "0" for word in _WORD.findall(text.casefold())]


class Echo:
    """The words of a page that only repeat its URL, such as a calendar's date or a search's terms."""

    def __init__(self, target: str, link_texts: Mapping[str, str]) -> None:
        """A filter that the URL gives as a number has its name in the links that vary the URL."""
        self._words = set(_words(unquote_plus(target)))
        if "?" in target:
            names = {text for path, text in link_texts.items() if "?" in path and is_variant(path, target)}
            self._words.update(_words(" ".join(names)))
        self._years: set[str] = set()
        self._days: set[str] = set()
        if day := date_in(target):
            self._years = {str(day.year + offset) for offset in (-1, 0, 1)}
            self._days = {str((day + timedelta(offset)).day) for offset in range(7)}

    @property
    def is_dated(self) -> bool:
        return bool(self._years)

    def removed_from(self, block: str) -> str:
        if len(block) > _MAX_CHARACTERS:
            return block
        words = _words(block)
        rest = self._without_dates(words) if self.is_dated else words
        rest = [word for word in rest if word not in self._words]
        return block if rest == words else " ".join(rest)

    def _without_dates(self, words: list[str]) -> list[str]:
        small = [word for word in words if word.isdecimal() and int(word) <= _MOST_WEEKS]
        if not self._years.isdisjoint(words) or _are_days_in_a_row(small):
            of_a_date = self._years.union(small)
        elif self._days.issuperset(small) or len(words) == 1:
            of_a_date = set(small)
        else:
            return words
        return [word for at, word in enumerate(words) if not _is_part_of_a_date(words, at, of_a_date)]


def _are_days_in_a_row(numbers: list[str]) -> bool:
    return len(numbers) > 1 and all(int(after) in (int(before) + 1, 1) for before, after in pairwise(numbers))


def _is_part_of_a_date(words: list[str], at: int, numbers: set[str]) -> bool:
    word = words[at]
    if word.isdecimal():
        return word in numbers
    beside = words[max(0, at - _NAMES_BESIDE_A_NUMBER) : at + _NAMES_BESIDE_A_NUMBER + 1]
    return len(word) <= _MAX_NAME and not numbers.isdisjoint(beside)


def fingerprint(main: MainPart) -> int:
    return checksum(main.text) if main.text else NO_TEXT


def gist(main: MainPart, target: str) -> int | None:
    """The fingerprint of a short text less its own path and any reference numbers, if it has those."""
    if len(main.text) > _GIST_BYTES:
        return None
    without_path = main.text.replace(path_part(target).encode(), b"")
    rest = _REFERENCE_NUMBER.sub(b"", without_path.replace(b"/", b""))  # as the root's path takes every slash with it
    return checksum(rest) if rest != main.text else None


def blocks_of(title: bytes, main: MainPart, echo: Echo | None, off_site_texts: Iterable[bytes] = ()) -> Blocks:
    """A link to another site leads the crawl to no page, so its text is what the page brings."""
    text = _packed([without_spaces(title), *without_spaces(main.prose).split(BREAK)])
    blocks = Blocks(text, _packed(map(without_spaces, main.link_texts)), _packed(main.media))
    if echo is None:
        return blocks
    prose = _with_numbers_joined(_written(main)) if echo.is_dated else _written(main)
    written = {title, *prose, *set(off_site_texts).intersection(map(bytes.strip, main.link_texts))}
    rests = _packed(without_spaces(echo.removed_from(block.decode()).encode()) for block in written)
    return blocks if rests == text else blocks._replace(without_echoes=rests)


def _written(main: MainPart) -> list[bytes]:
    return [block for block in map(bytes.strip, main.prose.split(BREAK)) if block]


def _with_numbers_joined(blocks: list[bytes]) -> Iterator[bytes]:
    """Each of a day's scores or lottery numbers has come up before, but not all of them together."""
    for are_numbers, group in groupby(blocks, bytes.isdigit):
        run = list(group)
        yield from [b" ".join(run)] if are_numbers and len(run) in _NUMBERS_IN_A_RESULT else run


def _packed(blocks: Iterable[bytes]) -> bytes:
    """The set of the blocks' hashes. The hashes past the limit are folded into one."""
    hashes = sorted(set(map(zlib.crc32, filter(None, blocks))))
    if len(hashes) > MAX_BLOCKS:
        hashes[MAX_BLOCKS - 1 :] = [zlib.crc32(pack_ids(hashes[MAX_BLOCKS - 1 :]))]
    return pack_ids(hashes)


def likeness(title: bytes, main: MainPart, blocks: Blocks, target: str) -> int:
    """A hash that is the same for pages that have the same blocks, in any order, but for each one's own path."""
    path = path_part(target)
    for own_path in dict.fromkeys([path.encode(), unquote(path).encode()]):
        if path != "/" and (own_path in main.prose or own_path in title):
            title = title.replace(own_path, b"")
            main = main._replace(prose=main.prose.replace(own_path, b""))
            blocks = blocks_of(title, main, None)
    return checksum(blocks.text + blocks.links + blocks.media)


def has_nothing_to_compare(main: MainPart, *, has_scripts: bool, has_links: bool) -> bool:
    """Whether the page is blank, or a shell whose real content may come from its scripts."""
    if not main.text and not any(main.media):
        return True
    return has_scripts and (not has_links or len(main.text) < 40 or main.has_empty_container)


def says_not_found(title: bytes, main: MainPart, target: str) -> bool:
    """Whether the page reads like a 404. A long page, or one whose URL says so too, only has that as its subject."""
    if len(main.text) - sum(map(len, main.link_texts)) > _NOTICE_BYTES:
        return False
    opening = b" ".join([title, *_written(main)[:_OPENING_BLOCKS]]).decode()
    return bool(_NOT_FOUND.search(opening)) and not _NOT_FOUND.search(re.sub(r"[-_+]", " ", unquote(target)))
