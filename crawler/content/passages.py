"""What a reader would notice a change in: a page's own blocks, apart from those in its lists of links."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from crawler.content.counts import MAX_ANNOTATION, Count, ages_among, counts_in_lists, counts_in_rows
from crawler.content.main_part import BREAK, LINK, MEDIA, TEASER, has_letters, outside, take_out, without_spaces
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


class Passage(NamedTuple):
    """Blocks in UTF-8, without white space. A link's text is a block, as is the text on either side of it."""

    blocks: Sequence[bytes] = ()
    counts: Sequence[Count] = ()  # the blocks that hold a count

    def less_counts(self) -> list[bytes]:
        if not self.counts:
            return list(self.blocks)
        left = Counter(count.block for count in self.counts)  # a pager's link may read the same as a count
        rests = dict(self.counts)
        kept = []
        for block in self.blocks:
            kept.append(rests[block] if left[block] > 0 else block)
            left[block] -= 1
        return list(filter(None, kept))


class Passages(NamedTuple):
    own: Passage = Passage()
    listed: Passage = Passage()
    is_list: bool = False  # its lists outweigh its own text
    paragraphs_in_lists: Sequence[bytes] = ()  # excerpts, or answers that look like them
    written: bytes = b""  # all of it as marked text

    def quotes(self) -> dict[bytes, str]:
        """The start of each block as it is written, or of the address that it is a part of."""
        pieces = self.written.replace(TEASER, b"").split(MEDIA)
        addresses = without_spaces(b",".join(pieces[1::2])).split(b",")
        quotes = {part: _start_of(address) for address in addresses for part in parts_of(address)}
        return quotes | {without_spaces(block): _start_of(block) for block in _split(BREAK.join(pieces[::2]))}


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
    own, own_bytes = _blocks_in(own_lines)
    listed, listed_bytes = _blocks_in(listed_lines)
    beside_teasers_links = outside(outside(BREAK.join(teasers), LINK), MEDIA).split(BREAK)
    return Passages(
        own=Passage(own, counts_in_rows(all_lines, written) + ages),
        listed=Passage(listed, counts_in_lists([line for line in listed_lines if LINK in line], written)),
        is_list=listed_bytes > own_bytes - len(without_spaces(b"".join(title_parts))),
        paragraphs_in_lists=[block for block in beside_teasers_links if len(block) >= _LEAST_PARAGRAPH],
        written=written,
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
    words = [piece for piece in pieces[::2] if piece != BREAK and has_letters(piece)]
    is_a_sentence = len(lines) == 1 and names == 2 and words
    if is_a_sentence or (words and _are_labelled_values(lines, links)):
        return lines, []
    is_each_annotated = len(lines) >= 3 and len(words) >= 3
    return ([], lines) if is_each_annotated else (words, links)


def _are_labelled_values(lines: list[bytes], links: list[bytes]) -> bool:
    """Whether the links are values with labels, as in a box of facts or a recipe's "200 g flour"."""
    labelled = sum(not line.startswith((LINK, MEDIA)) and not _DATE_FIRST.match(line) for line in lines)
    return labelled >= 2 and labelled * 2 > len(lines) and sum(map(len, links)) < _LEAST_TITLE * len(links)


def _blocks_in(lines: list[bytes]) -> tuple[list[bytes], int]:
    """The blocks in order, and the size of their text. Each part of a media address is a block, once."""
    blocks: list[bytes] = []
    text_bytes = 0
    seen: set[bytes] = set()
    for number, piece in enumerate(BREAK.join(lines).split(MEDIA)):
        if number % 2 == 0:
            found = _split(piece)
            text_bytes += sum(map(len, found))
        else:
            found = [part for part in dict.fromkeys(parts_of(piece.replace(b",", b"/"))) if part not in seen]
            seen.update(found)
        blocks += found
    return blocks, text_bytes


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
