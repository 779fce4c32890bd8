"""What a reader would notice a change in: a page's own blocks, apart from those in its lists of links."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from crawler.content.counts import MAX_ANNOTATION, Count, ages_among, counts_in_lists, counts_in_rows
from crawler.content.main_part import BREAK, LINK, MEDIA, TEASER, take_out, without_spaces
from crawler.content.relative_times import without_relative_times

# Raise this when the same page would give other passages. Those of two versions are not compared.
PASSAGES_VERSION = 1

# In bytes, less white space:
_MAX_SEPARATOR = 3  # between two links
_LEAST_TITLE = 15
_LEAST_PARAGRAPH = 80

_QUOTE_CHARACTERS = 60
_DATE_FIRST = re.compile(rb"[\w,./-]{0,15}(?:(?:19|20)\d\d|%s)" % "…".encode())
# The site's name in each title is then a block that many pages share.
_TITLE_SEPARATOR = re.compile(r"\s(?:[-–—|·•»/>]|::)\s|:\s|｜")  # noqa: RUF001

_SEPARATORS = re.compile(rb"[/?&]")
_SIGNATURE = re.compile(rb"(?:x-amz-[\w-]+|x-goog-[\w-]+|expires|signature|sig|policy|token)=", re.I)


class Passages(NamedTuple):
    """Blocks are in UTF-8, without white space. A link's text is a block, as is the text on either side of it."""

    own: Sequence[bytes] = ()
    listed: Sequence[bytes] = ()
    is_list: bool = False  # its lists outweigh its own text
    paragraphs_in_lists: Sequence[bytes] = ()  # excerpts, or answers that look like them
    written: bytes = b""  # all of it as marked text
    # The blocks among `own` and `listed` that hold a count:
    own_counts: Sequence[Count] = ()
    listed_counts: Sequence[Count] = ()

    def quotes(self) -> dict[bytes, str]:
        """The start of each block as it is written, or of the address that it is a part of."""
        pieces = self.written.replace(TEASER, b"").split(MEDIA)
        addresses = without_spaces(b",".join(pieces[1::2])).split(b",")
        quotes = {part: _start_of(address) for address in addresses for part in parts_of(address)}
        return quotes | {without_spaces(block): _start_of(block) for block in _split(BREAK.join(pieces[::2]))}


class _Blocks(NamedTuple):
    in_order: list[bytes]
    text_bytes: int


def passages_of(title: str, marked: bytes, language_tag: str) -> Passages:
    title_parts = [part.encode() for part in _TITLE_SEPARATOR.split(title)]
    written = without_relative_times(BREAK.join(title_parts), language_tag) + BREAK + marked
    outside_teasers, teasers = take_out(without_spaces(written), TEASER)
    own_lines: list[bytes] = []
    listed_lines = list(teasers)
    ages: list[Count] = []
    all_lines = list(filter(None, outside_teasers.split(BREAK)))
    for are_links, group in groupby(all_lines, _is_line_of_links):
        lines = list(group)
        own_part, listed_part = _divide(lines) if are_links else (lines, [])
        own_lines += own_part
        ages += ages_among(own_part) if are_links else []
        listed_lines += listed_part
    own = _blocks_in(own_lines)
    listed = _blocks_in(listed_lines)
    is_list = listed.text_bytes > own.text_bytes - len(without_spaces(b"".join(title_parts)))
    return Passages(
        own=own.in_order,
        listed=listed.in_order,
        is_list=is_list,
        paragraphs_in_lists=_paragraphs_in(teasers),
        written=written,
        own_counts=counts_in_rows(all_lines, written) + ages,
        listed_counts=counts_in_lists([line for line in listed_lines if LINK in line], written),
    )


def _is_line_of_links(line: bytes) -> bool:
    if LINK not in line:
        return False
    if MEDIA in line:
        line, _ = take_out(line, MEDIA)
    annotation, link_texts = take_out(line, LINK)
    return any(link_texts) and len(annotation) <= MAX_ANNOTATION + _MAX_SEPARATOR * (len(link_texts) - 1)


def _divide(lines: list[bytes]) -> tuple[list[bytes], list[bytes]]:
    """Lines of links that follow each other, as what is the page's own and what is listed."""
    pieces = BREAK.join(lines).split(LINK)
    links = pieces[1::2]
    names = len(set(links))  # "Add to basket" on each line names no page
    if names < 2:
        return lines, []
    words = [piece for piece in pieces[::2] if piece != BREAK and _has_letters(piece)]
    is_a_sentence = len(lines) == 1 and names == 2 and words
    if is_a_sentence or (words and _are_labelled_values(lines, links)):
        return lines, []
    is_each_annotated = len(lines) >= 3 and len(words) >= 3
    return ([], lines) if is_each_annotated else (words, links)


def _are_labelled_values(lines: list[bytes], links: list[bytes]) -> bool:
    """Whether the links are values with labels, as in a box of facts or a recipe's "200 g flour"."""
    labelled = sum(not line.startswith((LINK, MEDIA)) and not _DATE_FIRST.match(line) for line in lines)
    return labelled >= 2 and labelled * 2 > len(lines) and sum(map(len, links)) < _LEAST_TITLE * len(links)


def _has_letters(text: bytes) -> bool:
    return any(map(str.isalnum, text.decode()))


def _blocks_in(lines: list[bytes]) -> _Blocks:
    first, *rest = BREAK.join(lines).split(MEDIA)
    blocks = _split(first)
    text_bytes = sum(map(len, blocks))
    seen: set[bytes] = set()
    for addresses, text in zip(rest[::2], rest[1::2], strict=False):
        parts = dict.fromkeys(part for address in addresses.split(b",") for part in parts_of(address))
        blocks += [part for part in parts if part not in seen]
        seen.update(parts)
        after = _split(text)
        blocks += after
        text_bytes += sum(map(len, after))
    return _Blocks(blocks, text_bytes)


def _paragraphs_in(teasers: list[bytes]) -> list[bytes]:
    beside_links = BREAK.join(BREAK.join(teasers).split(LINK)[::2])
    text = BREAK.join(beside_links.split(MEDIA)[::2])
    return [block for block in text.split(BREAK) if len(block) >= _LEAST_PARAGRAPH]


def _split(text: bytes) -> list[bytes]:
    return list(filter(None, text.replace(LINK, BREAK).split(BREAK)))


def _start_of(block: bytes) -> str:
    text = " ".join(block.strip()[:1000].decode(errors="ignore").split())
    return text if len(text) <= _QUOTE_CHARACTERS else text[:_QUOTE_CHARACTERS].rstrip() + "…"


def parts_of(address: bytes) -> list[bytes]:
    """A media address in parts, so that a host, folder or version on many pages counts as the template's.

    A signature is left out: it says who may fetch the file, and not which file it is.
    """
    return [part for part in _SEPARATORS.split(address) if part and not _SIGNATURE.match(part)]
