"""A page's blocks as short hashes, by which it is compared with other pages."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple
from urllib.parse import unquote
from zlib import crc32

from crawler.content.counts import LEAST_ROWS, with_shapes
from crawler.content.echoes import Echo, words_in
from crawler.content.main_part import BREAK, LINK, MainPart, without_spaces
from crawler.content.passages import Passages, parts_of
from crawler.content.relative_times import tells_the_time
from crawler.urls.parameters import path_part
from storage.packing import Claim, Role, checksum, pack_claims, pack_ids
from storage.records import Blocks

MAX_BLOCKS = 256
NO_TEXT = 0

_FIGURE_WORDS = 12  # a longer block is a text, whatever numbers it has
_SEVERAL_BLOCKS = 1  # the shape of a hash that stands for several, any of which may hold a counter

_NOTICE_BYTES = 600
_GIST_BYTES = 1000
_REFERENCE_NUMBER = re.compile(rb"(?=[a-f.:-]{0,11}\d)[0-9a-f.:-]{12,}", re.I)
_OPENING_BLOCKS = 2  # a heading and a sentence
_NOT_FOUND = re.compile(
    r"\b404\b|not (?:be )?found|nicht gefunden|niet gevonden|introuvable|non trouvée|no encontrada|não encontrada"
    r"|non trovata|nie znaleziono|hittades inte|bulunamadı|не найден|見つかりません|未找到|找不到|찾을 수 없",  # noqa: RUF001
    re.I,
)


def gist(main: MainPart, target: str) -> int | None:
    """The fingerprint of a short text less its own path and any reference numbers, if it has those."""
    if len(main.text) > _GIST_BYTES:
        return None
    without_path = main.text.replace(path_part(target).encode(), b"")
    rest = _REFERENCE_NUMBER.sub(b"", without_path.replace(b"/", b""))  # as the root's path takes every slash with it
    return checksum(rest) if rest != main.text else None


class Reading(NamedTuple):
    """What a page shows outside its links and form controls."""

    headings: Sequence[bytes]  # with the title
    prose: bytes
    media: Sequence[bytes]
    link_texts: int  # a checksum


def reading_of(title: bytes, main: MainPart, dead_end_texts: Iterable[bytes]) -> Reading:
    """A link to another site or to a download leads the crawl to no page, so its text is the page's own."""
    link_texts = set(main.link_texts)
    # Sorted, as a set's order differs from one process to the next.
    dead_ends = sorted(set(dead_end_texts).intersection(map(bytes.strip, link_texts)))
    media = [b"/".join(parts_of(address)) if b"?" in address else address for address in main.media]
    return Reading([title, *main.headlines], BREAK.join([main.prose, *dead_ends]), media, sum(map(crc32, link_texts)))


def blocks_of(reading: Reading) -> Blocks:
    """Of a long page, the hashes past the limit are folded into one. Those of the headings are never among them."""
    headings = {crc32(without_spaces(heading)) for heading in reading.headings}
    texts = without_spaces(reading.prose).split(BREAK)
    # Bare numbers also make a block together. One by one, a draw's cannot be told from the days of a calendar.
    numbers = b"".join(text for text in texts if text.isdigit())
    others = set(map(crc32, [*texts, *reading.media, numbers]))
    hashes = [*sorted(headings - {NO_TEXT}), *sorted(others - headings - {NO_TEXT})]
    if len(hashes) > MAX_BLOCKS:
        hashes[MAX_BLOCKS - 1 :] = [crc32(pack_ids(hashes[MAX_BLOCKS - 1 :]))]
    return Blocks(pack_ids(hashes), reading.link_texts)


def claims_of(reading: Reading, passages: Passages, hashes: Sequence[int], echo: Echo, now: float) -> bytes:
    """What each of the hashes is worth, if no other page has it. A number beside a link is worthless."""
    claims = {crc32(address): Claim(crc32(address), crc32(address), Role.MEDIA) for address in reading.media}
    annotations = _annotations(passages)
    texts = list(filter(None, map(bytes.strip, reading.prose.split(BREAK))))
    numbers = list(filter(bytes.isdigit, map(without_spaces, texts)))
    if annotations.isdisjoint(numbers):
        texts.append(b" ".join(numbers))
    has_clock = False
    role_of_figures = Role.FIGURE if passages.is_list else Role.TEXT
    kept = set(hashes)
    for block, shape in dict(with_shapes(texts, has_words=lambda masked: masked.strip(b" .,"))).items():
        is_clock = shape != 0 and tells_the_time(block, now)
        if not is_clock and crc32(without_spaces(block)) not in kept:  # as most of a long page's blocks are not
            continue
        claim = _claim(block, Role.TEXT, echo, shape)
        if shape and claim.words <= _FIGURE_WORDS:
            has_clock |= is_clock
            if without_spaces(block) in annotations:
                continue
            claim = claim._replace(role=Role.CLOCK if is_clock else role_of_figures)
        claims[claim.whole] = claim
    for heading in reading.headings:
        claim = _claim(heading, Role.HEADING, echo)
        claims[claim.whole] = claim
    if len(hashes) == MAX_BLOCKS and not has_clock:
        claims.setdefault(hashes[-1], Claim(hashes[-1], hashes[-1], Role.TEXT, 1, _SEVERAL_BLOCKS))
    return pack_claims(claims[whole] for whole in hashes if whole in claims)


def _annotations(passages: Passages) -> set[bytes]:
    """The blocks that stand beside the entries of a list, or in the rows of a table of links."""
    lines = (line.split(LINK)[::2] for line in without_spaces(passages.written).split(BREAK) if LINK in line)
    rows = [numbers for beside_links in lines if (numbers := list(filter(bytes.isdigit, beside_links)))]
    in_rows = chain.from_iterable(rows) if len(rows) >= LEAST_ROWS else ()
    return {*passages.listed.blocks, *(count.block for count in passages.own.counts), *in_rows}


def _claim(block: bytes, role: Role, echo: Echo, shape: int = 0) -> Claim:
    text = block.decode().strip()
    rest = echo.removed_from(text, is_heading=role is Role.HEADING)
    words = len(words_in(text[:1500]))
    return Claim(crc32(without_spaces(block)), crc32(without_spaces(rest.encode())), role, words, shape)


def likeness(reading: Reading, blocks: Blocks, target: str) -> int:
    """A hash that is the same for pages that have the same blocks, in any order, but for each one's own path."""
    path = path_part(target)
    for own_path in dict.fromkeys([path.encode(), unquote(path).encode()]):
        if path != "/" and (own_path in reading.prose or own_path in reading.headings[0]):
            headings = [heading.replace(own_path, b"") for heading in reading.headings]
            reading = reading._replace(headings=headings, prose=reading.prose.replace(own_path, b""))
            blocks = blocks_of(reading)
    return checksum(b"%d%b" % (blocks.link_texts, blocks.hashes))


def has_nothing_to_compare(main: MainPart, *, has_scripts: bool, has_links: bool) -> bool:
    """Whether the page is blank, or a shell whose real content may come from its scripts."""
    if not main.text and not any(main.media):
        return True
    return has_scripts and (not has_links or len(main.text) < 40 or main.has_empty_container)


def says_not_found(title: str, main: MainPart, target: str) -> bool:
    """Whether the page reads like a 404. A long page, or one whose URL says so too, only has that as its subject."""
    if len(main.text) - sum(map(len, main.link_texts)) > _NOTICE_BYTES:
        return False
    written = list(filter(bytes.strip, main.prose.split(BREAK)))
    opening = b" ".join([title.encode(), *written[:_OPENING_BLOCKS]]).decode()
    return bool(_NOT_FOUND.search(opening)) and not _NOT_FOUND.search(re.sub(r"[-_+]", " ", unquote(target)))
