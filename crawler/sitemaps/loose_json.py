"""Rewrites what people and programs put in JSON, and ijson refuses: spare commas, NaN and half an emoji."""

import re
from collections.abc import Iterable, Iterator

import ijson  # type: ignore[import-untyped]

SURROGATE_MARK = "\uffff"  # no character, so it can stand for a lone surrogate

_MAX_PIECE_LENGTH = 16 << 20
_STRING = re.compile(r'("(?:[^"\\]++|\\.?)*+"?)', re.S)  # the last one in a chunk may be open
_BRACKET = re.compile(r"([\[\]{}])")
_TRAILING_COMMA = re.compile(r",(?=\s*\])")
_HUGE_NUMBER = re.compile(r"[0-9](?:[0-9]{1000}|[eE][+-]?[0-9]{9})")  # crashes ijson
# JavaScript's slice() leaves these when it cuts an emoji in two.
_LONE_SURROGATE = re.compile(
    r"""\\(?<!\\\\)                                         # an escape, not an escaped backslash
    (ud[89ab]..(?!\\ud[c-f]) | (?<!\\ud[89ab]..\\)ud[c-f]..)  # of a first half or a second half alone""",
    re.I | re.X,
)


def strict_json(chunks: Iterable[str]) -> Iterator[str]:
    """The same text in other chunks, with the values at its top level parted by white space alone."""
    depth = 0
    for pieces in _split_at_strings(chunks):
        outline = '"'.join(pieces[::2])  # with one quote in place of each string
        outline, depth = _without_top_level_commas(_fix_values(outline), depth)
        pieces[::2] = outline.split('"')
        if text := "".join(pieces):  # to ijson, an empty chunk is the end
            yield _LONE_SURROGATE.sub(SURROGATE_MARK, text)
    yield "\n"  # or yajl would drop a last string that is never closed, with no error


def _split_at_strings(chunks: Iterable[str]) -> Iterator[list[str]]:
    """Lists of whole pieces: strings at the odd indexes, and the text between them at the even ones."""
    rest = ""
    for chunk in chunks:
        pieces = _STRING.split(rest + chunk)
        rest = "".join(pieces[-2:])  # either may go on in the next chunk
        if len(rest) > _MAX_PIECE_LENGTH:
            raise ijson.JSONError("a value is too long")
        if len(pieces) > 2:
            yield pieces[:-2]
    yield _STRING.split(rest)


def _fix_values(outline: str) -> str:
    if _HUGE_NUMBER.search(outline):
        raise ijson.JSONError("a number is too large")
    outline = outline.replace("\N{NO-BREAK SPACE}", " ").replace("NaN", "null").replace("Infinity", "1e999")
    return _TRAILING_COMMA.sub("", outline)


def _without_top_level_commas(outline: str, depth: int) -> tuple[str, int]:
    """Takes the depth of nesting at the outline's start, and returns it with the depth at its end."""
    tokens = _BRACKET.split(outline)
    for index, token in enumerate(tokens):
        if token in ("[", "{"):
            depth += 1
        elif token in ("]", "}"):
            depth -= 1
        elif depth == 0:
            tokens[index] = token.replace(",", " ")
    return "".join(tokens), depth
