"""Counts: the numbers in short blocks, such as views or replies. Prices and dates are no counts."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple
from zlib import crc32

from crawler.content.main_part import BREAK, LINK, MEDIA, outside, without_spaces

MAX_ANNOTATION = 40  # bytes beside a link in a list, less white space
LEAST_ROWS = 3

_MAX_ROW_LINES = 12
_MAX_STEP = 50
_MAX_PRICE_WORDS = 3

has_digit = re.compile(rb"\d").search
_NO_FIGURE = re.compile(rb"%s|%s|[a-z]\d+\.\d\d?(?![\dkKM])" % (LINK, MEDIA))  # the last is a version
_AGE = re.compile(rb"(?:\d{1,3}\s*(?:sec|min|hour|day|week|month|year)s?\.?|(?<![\w.])\d\d?(?:[hdwy]|mo))\s*$")
_NUMERALS = b"0123456789.,kKM"
_CURRENCY = r"(?:[$£¥₠-₿円元]|(?<![^\W\d])(?:[A-Z]{3}|kr|zł|Kč|Ft|lei|Rs|руб|грн)(?![^\W\d]))"  # noqa: RUF001
_PRICE = rf"{_CURRENCY}\.?\s*\d[\d.,]*|\d[\d.,]*\s*(?:{_CURRENCY}|,-)|\d[\d.,]*[.,]\d\d(?!\w|[.,]\d)"
_WORDED_DATE = r"(?:\d\d?\.?\s?[^\W\d]+\.?|(?<![^\W\d])[^\W\d]+\.?\s\d\d?),?\s20[0-4]\d(?![.,/-]?\d)"
_COUNT = r"(?<!\w)\d+(?:(?P<separator>[.,\xa0])\d{3})*(?:[.,]\d\d?)?(?:[kKM]\b)?(?![.,:/-]?\d)"
# It takes a price, date, time or version whole, so that no part of one passes for a count.
_NUMBER = re.compile(rf"{_PRICE}|{_WORDED_DATE}|(?P<count>{_COUNT})|\d+(?:[.,:/-]\d+)*")

# A term or a measure, as in "Ships in 3 days" or "Save 20%", which only an edit changes.
_MEASURE = re.compile(r"\b(?:in|within|binnen|sous|en|entro|inom)\s+\d+|\d+\s?(?:%|(?:k?g|[cm]m|m?l)\b)")


class Count(NamedTuple):
    block: bytes
    rest: bytes  # of the block, without its counts


def counts_in_lists(entries: list[bytes], written: bytes) -> list[Count]:
    """The counts beside the links of a list's entries."""
    beside_links = outside(outside(BREAK.join(entries), MEDIA), LINK)
    return _counts_among(_with_numbers(beside_links.split(BREAK)), written)


def counts_in_rows(lines: list[bytes], written: bytes) -> list[Count]:
    """The counts that stand on lines of their own, which makes the list look like the page's own text."""
    figures = [line for line in _with_numbers(lines) if not _NO_FIGURE.search(line)]
    if len(figures) < LEAST_ROWS:
        return []
    # A number after one link is also before the next. The side with more wins, so a number above the list stays out.
    sides = (_in_columns(in_order, set(figures)) for in_order in (lines, lines[::-1]))
    return _counts_among(max(sides, key=len), written)


def ages_among(lines_of_links: list[bytes]) -> list[Count]:
    """An age beside a link, such as "3 days" or "3d", needs no "ago". Its unit changes too, and so is left out."""
    blocks = _with_numbers(outside(BREAK.join(lines_of_links), LINK).split(BREAK))
    return [Count(block, block[: age.start()]) for block in blocks if (age := _AGE.search(block))]


def _in_columns(lines: list[bytes], figures: set[bytes]) -> list[bytes]:
    """The figures that differ only in their numbers, and come the same number of lines after different links."""
    columns: dict[tuple[int, bytes], list[tuple[bytes, bytes]]] = defaultdict(list)
    link_line, distance = b"", _MAX_ROW_LINES
    for line in lines:
        distance += 1
        if LINK in line:
            link_line, distance = line, 0
        elif line in figures and distance <= _MAX_ROW_LINES:
            columns[distance, line.translate(None, _NUMERALS)].append((link_line.split(LINK)[1], line))
    return [line for rows in columns.values() if len(dict(rows)) >= LEAST_ROWS for _, line in rows]


def _with_numbers(blocks: list[bytes]) -> list[bytes]:
    return list(filter(has_digit, [block for block in blocks if len(block) <= MAX_ANNOTATION]))


def _counts_among(blocks: list[bytes], written: bytes) -> list[Count]:
    """The blocks that hold a count. `written` is the page with its white space, which parts a row's cells."""
    if not blocks:
        return []
    spaced = written.replace(LINK, BREAK).replace(MEDIA, BREAK)
    as_written = dict(zip(without_spaces(spaced).split(BREAK), spaced.split(BREAK), strict=True))
    rests = {block: without_counts(as_written.get(block, block)) for block in set(blocks)}
    return [Count(block, rests[block]) for block in blocks if rests[block] != block]


def without_counts(block: bytes) -> bytes:
    """An age at its end goes too, with its unit."""
    text = _AGE.sub(b"", block).decode(errors="ignore")
    rest = _NUMBER.sub(lambda number: "" if number["count"] else number[0], text)
    return without_spaces(rest.encode())


def with_a_nearby_count(block: bytes, text: str) -> Iterator[bytes]:
    """Each text that the block could have had, if one whole number in it has moved a little. `text` is as written."""
    if len(block) > MAX_ANNOTATION:
        return
    for number in _NUMBER.finditer(_MEASURE.sub("", text)):
        separator = number["separator"] or ""
        digits = (number["count"] or "").replace(separator, "")
        if digits.isdecimal():
            for value in range(max(0, int(digits) - _MAX_STEP), int(digits) + _MAX_STEP + 1):
                yield block.replace(number[0].encode(), f"{value:,}".replace(",", separator).encode(), 1)


def is_a_price(text: str) -> bool:
    return len(text.split()) <= _MAX_PRICE_WORDS and re.search(_PRICE, text) is not None


def with_shapes(blocks: Iterable[bytes], has_words: Callable[[bytes], object]) -> Iterator[tuple[bytes, int]]:
    """Each block with its shape, which is its hash without its digits, or 0 if it has none. Snapshots store shapes.

    A bare number takes the words before it into its shape: it is a counter in one place and a price in another.
    """
    label = b""
    for block in blocks:
        masked = block.translate(None, b"0123456789")
        if has_words(masked):
            label = masked
            shape = crc32(without_spaces(masked))
        else:
            shape = crc32(without_spaces(label + b":" + masked))
        yield block, shape if masked != block else 0
