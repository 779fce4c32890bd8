"""Rewrites what people and programs put in JSON, and ijson refuses: spare commas, NaN and half an emoji."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

import ijson  # type: ignore[import-untyped]

_MAX_PIECE_LENGTH = 16 << 20
_STRING = re.compile(r'("(?:[^"\\]++|\\.?)*+"?)', re.S)  # the last one in a chunk may be open
_TRAILING_COMMA = re.compile(r",(?=\s*\])")
_HALF_A_PAIR = re.compile(r"\\(?<!\\\\)ud[89ab][0-9a-f]{2}(?!\\ud[c-f])", re.I)  # left by JavaScript's slice()


def strict_json(chunks: Iterable[str]) -> Iterator[str]:
    """The same text in other chunks, with the values at its top level parted by white space alone."""
    depth = 0
    for pieces in _split_at_strings(chunks):
        for index in range(0, len(pieces), 2):
            pieces[index], depth = _fix_between_strings(pieces[index], depth)
        if text := "".join(pieces):  # to ijson, an empty chunk is the end
            yield _HALF_A_PAIR.sub("", text)
    yield "\n"  # or yajl would drop a last string that is never closed, with no error


def _split_at_strings(chunks: Iterable[str]) -> Iterator[list[str]]:
    """Lists of whole pieces: strings at the odd indexes, and the text between them at the even ones."""
    rest = ""
    for chunk in chunks:
        pieces = _STRING.split(rest + chunk)
        rest = "".join(pieces[-2:])  # either may go on in the next chunk
        if len(rest) > _MAX_PIECE_LENGTH:
            raise ijson.JSONError("a value is too long")
        yield pieces[:-2]
    yield _STRING.split(rest)


@lru_cache(maxsize=1024)
def _fix_between_strings(text: str, depth: int) -> tuple[str, int]:
    """Returns the text, and the depth of nesting after it."""
    text = text.replace("NaN", "null").replace("Infinity", "1e999")
    fixed = ""
    for char in _TRAILING_COMMA.sub("", text):
        if char in "[{":
            depth += 1
        elif char in "]}":
            depth -= 1
        elif char == "," and depth == 0:
            char = " "
        fixed += char
    return fixed, depth
