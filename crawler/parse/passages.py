"""What a reader would notice a change in: a page's own blocks, apart from those in its lists of links."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from crawler.parse.marks import BREAK, LINK, MEDIA, TEASER, take_out, without_spaces
from crawler.parse.relative_times import without_relative_times

# Raise this when the same page would give other passages. Those of two versions are not compared.
PASSAGES_VERSION = 1

_MAX_ANNOTATION = 40  # bytes beside a link in a list, such as a date or a price
_QUOTE_CHARACTERS = 60
# A site's name in each title, and a host or a version in each address, are then blocks that many pages share.
_TITLE_SEPARATOR = re.compile(r"\s(?:[-–—|·•»]|::)\s|｜")  # noqa: RUF001
_ADDRESS_PART = re.compile(rb"(?:https?:)?//[^/,]*|[^,?]+")


class Passages(NamedTuple):
    """Blocks are in UTF-8, without white space. A link's text is a block, as is the text on either side of it."""

    own: list[bytes]
    listed: list[bytes]
    is_list: bool  # its lists outweigh its own text
    written: bytes  # all of it as marked text

    def quotes(self) -> dict[bytes, str]:
        """The start of each block, as it is written."""
        text, addresses = _text_and_addresses(self.written.replace(TEASER, b""))
        return {without_spaces(block): _start_of(block) for block in text + addresses}


NO_PASSAGES = Passages([], [], False, b"")


def passages_of(title: str, marked: bytes, language_tag: str) -> Passages:
    title_parts = [part.encode() for part in _TITLE_SEPARATOR.split(title)]
    written = without_relative_times(BREAK.join([*title_parts, marked]), language_tag)
    outside_teasers, listed = take_out(without_spaces(written), TEASER)
    own: list[bytes] = []
    for are_links, group in groupby(filter(None, outside_teasers.split(BREAK)), _is_line_of_links):
        lines = list(group)
        own_part, listed_part = _divide(lines) if are_links else (lines, [])
        own += own_part
        listed += listed_part
    own_text, own_addresses = _text_and_addresses(BREAK.join(own))
    listed_text, listed_addresses = _text_and_addresses(BREAK.join(listed))
    is_list = sum(map(len, listed_text)) > sum(map(len, own_text)) - len(without_spaces(b"".join(title_parts)))
    return Passages(own_text + own_addresses, listed_text + listed_addresses, is_list, written)


def _is_line_of_links(line: bytes) -> bool:
    if LINK not in line:
        return False
    if MEDIA in line:
        line, _ = take_out(line, MEDIA)
    annotation, link_texts = take_out(line, LINK)
    return any(link_texts) and len(annotation) <= _MAX_ANNOTATION + 3 * (len(link_texts) - 1)


def _divide(lines: list[bytes]) -> tuple[list[bytes], list[bytes]]:
    """Lines of links that follow each other, as what is the page's own and what is listed."""
    beside_links, links = take_out(BREAK.join(lines), LINK)
    annotations = list(filter(None, beside_links.split(BREAK)))
    names = len(set(links))  # "Add to basket" on each line names no page
    is_a_sentence = len(lines) == 1 and names == 2 and any(map(_has_letters, annotations))
    if names < 2 or is_a_sentence:
        return lines, []
    if len(annotations) >= 3:
        return [], lines
    return list(_words_beside_links(lines)), links


def _words_beside_links(lines: list[bytes]) -> Iterator[bytes]:
    """Not the commas, which come and go with the links."""
    return (piece for piece in BREAK.join(lines).split(LINK)[::2] if _has_letters(piece))


def _has_letters(text: bytes) -> bool:
    return any(map(str.isalnum, text.decode()))


def _text_and_addresses(marked: bytes) -> tuple[list[bytes], list[bytes]]:
    text, addresses = take_out(marked, MEDIA)
    blocks = text.replace(LINK, BREAK).split(BREAK)
    return list(filter(None, blocks)), list(dict.fromkeys(_ADDRESS_PART.findall(b",".join(addresses))))


def _start_of(block: bytes) -> str:
    text = " ".join(block.strip()[:1000].decode(errors="ignore").split())
    return text if len(text) <= _QUOTE_CHARACTERS else text[:_QUOTE_CHARACTERS].rstrip() + "…"
