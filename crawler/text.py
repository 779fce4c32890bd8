"""Wording that messages share."""

import re
from collections.abc import Mapping

_CONTROL = re.compile("[\0-\t\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Without the control characters by which a site's text could steer a terminal."""
    return _CONTROL.sub("\ufffd", text)


def one_line(text: str | None, longest: int) -> str | None:
    """Fit for XML, and cut short if need be."""
    line = " ".join(NOT_XML.sub("", (text or "")[: 10 * longest]).split())
    return (line if len(line) <= longest else line[: longest - 1] + "…") or None


def tally(counts: Mapping[str, int]) -> str:
    """Such as "1,200 noindex, 3 redirect", commonest first."""
    names = sorted(counts, key=lambda name: (-counts[name], name))
    return ", ".join(f"{counts[name]:,} {name}" for name in names)


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
