"""A page's content as short hashes, by which it is compared with other pages."""

import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import groupby
from urllib.parse import unquote

from crawler.parse.checksum import checksum
from crawler.parse.echo import Echo
from crawler.parse.main_part import MainPart
from crawler.parse.marks import BREAK, without_spaces
from crawler.urls.parameters import path_part
from storage.packing import pack_ids
from storage.records import Blocks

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
    """As a set. Those past the limit become one."""
    hashes = sorted(set(map(zlib.crc32, filter(None, blocks))))
    if len(hashes) > MAX_BLOCKS:
        hashes[MAX_BLOCKS - 1 :] = [zlib.crc32(pack_ids(hashes[MAX_BLOCKS - 1 :]))]
    return pack_ids(hashes)


def likeness(title: bytes, main: MainPart, blocks: Blocks, target: str) -> int:
    """The same for pages that have the same blocks, in any order, but for each one's own path."""
    path = path_part(target)
    for own_path in dict.fromkeys([path.encode(), unquote(path).encode()]):
        if path != "/" and (own_path in main.prose or own_path in title):
            title = title.replace(own_path, b"")
            main = main._replace(prose=main.prose.replace(own_path, b""))
            blocks = blocks_of(title, main, None)
    return checksum(blocks.text + blocks.links + blocks.media)


def has_nothing_to_compare(main: MainPart, *, has_scripts: bool, has_links: bool) -> bool:
    """It is blank, or a shell whose real content may come from its scripts."""
    if not main.text and not any(main.media):
        return True
    return has_scripts and (not has_links or len(main.text) < 40 or main.has_empty_container)


def says_not_found(title: bytes, main: MainPart, target: str) -> bool:
    """Only a reason to look closer. A long page, or one whose URL says so too, is about something not being found."""
    if len(main.text) - sum(map(len, main.link_texts)) > _NOTICE_BYTES:
        return False
    opening = b" ".join([title, *_written(main)[:_OPENING_BLOCKS]]).decode()
    return bool(_NOT_FOUND.search(opening)) and not _NOT_FOUND.search(re.sub(r"[-_+]", " ", unquote(target)))
