"""Cards: the entries of a page's lists, each a link with the text beside it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from zlib import crc32

from crawler.content.counts import MAX_ANNOTATION, without_counts
from crawler.content.main_part import BREAK, LINK, MEDIA, TEASER, MainPart, take_out, without_spaces

MAX_LINKS = 500  # of a page's main part, that are read for cards

_LEAST_CARDS = 3  # in a row, unless they are teasers
_MAX_BESIDE = 300  # bytes of text in a line, beside its links
_MAX_SEARCHED = 1000  # bytes
_MAX_LINES = 12
_LINES_ABOVE_A_BUTTON = 2
_DIGITS = b"0123456789"
_HALF = 16  # bits


@dataclass(slots=True)
class _Entry:
    lines: list[bytes]
    references: Sequence[bytes]  # one for each link
    is_teaser: bool = False


def cards_in(main: MainPart) -> dict[str, int]:
    """Each card by its link's reference, as a hash of its words and a hash of all its text, packed into one number."""
    if not any(main.references):
        return {}
    text, _ = take_out(main.marked, MEDIA)
    text = LINK.join(text.split(LINK, 2 * MAX_LINKS + 1)[: 2 * MAX_LINKS + 1])
    texts = dict(_buttons(text, main.references))
    for _, run in groupby(_entries(text, main.references), bool):
        entries = list(filter(None, run))
        found = [card for entry in entries if any(entry.references) for card in _cards_of(entry)]
        if len(found) >= _LEAST_CARDS or any(entry.is_teaser for entry in entries):
            for reference, beside in found:
                texts.setdefault(reference, beside)
    return {reference.decode(): _packed(beside) for reference, beside in texts.items()}


def have_the_same_words(card: int, other: int) -> bool:
    """Whether they differ at most in a count, such as of views or replies."""
    return card >> _HALF == other >> _HALF


def _buttons(text: bytes, references: Sequence[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Links such as "View" or "Read more" that alone lead to a page, each with the text that comes before it."""
    pieces = text.split(LINK)
    by_text = Counter(pieces[1::2])
    if max(by_text.values(), default=0) < _LEAST_CARDS:
        return
    by_reference = Counter(references)
    for before, link, reference in zip(pieces[::2], pieces[1::2], references, strict=False):
        if by_text[link] >= _LEAST_CARDS and by_reference[reference] == 1 and link.strip() and b"?" not in reference:
            *above, on_its_line = before.replace(TEASER, b"").split(BREAK)
            lines = list(filter(bytes.strip, [*above, on_its_line]))
            if lines and reference and len(on_its_line.strip()) <= MAX_ANNOTATION:
                yield reference, b" ".join(lines[-_LINES_ABOVE_A_BUTTON:])


def _entries(text: bytes, references: Sequence[bytes]) -> Iterator[_Entry | None]:
    """None stands for prose, which ends a list. Short lines after an entry belong to it, so it grows once yielded."""
    links_before = 0
    entry = None
    for number, part in enumerate(text.split(TEASER)):
        is_teaser = number % 2 == 1
        for line in [part] if is_teaser else filter(bytes.strip, part.split(BREAK)):
            links = line.count(LINK) // 2
            if links and (is_teaser or _is_an_entry(line)):
                entry = _Entry([line], references[links_before : links_before + links], is_teaser)
                yield entry
            elif entry and not links and _continues(entry, line):
                entry.lines.append(line)
            elif entry:
                entry = None
                yield None
            links_before += links


def _is_an_entry(line: bytes) -> bool:
    beside_links = without_spaces(line).split(LINK)[::2]
    return len(beside_links[0]) <= MAX_ANNOTATION and sum(map(len, beside_links)) <= _MAX_BESIDE


def _continues(entry: _Entry, line: bytes) -> bool:
    return not entry.is_teaser and len(entry.lines) < _MAX_LINES and len(without_spaces(line)) <= MAX_ANNOTATION


def _cards_of(entry: _Entry) -> list[tuple[bytes, bytes]]:
    """Each reference with its text. An entry is about its longest link, and not about its author or its tags."""
    pieces = BREAK.join(entry.lines).split(LINK)
    links = zip(entry.references, map(bytes.strip, pieces[1::2]), strict=False)
    named = [(reference, text) for reference, text in links if reference and text and not text.isdigit()]
    if not named:
        return []
    if not entry.is_teaser and _are_separators(pieces[::2]):
        return named
    title, _ = max(named, key=lambda link: len(link[1]))
    path = title.partition(b"?")[0]
    text = b" ".join(pieces)
    return [(reference, text) for reference in entry.references if reference and _is_at(reference, path, title)]


def _are_separators(texts: list[bytes]) -> bool:
    return not any(map(str.isalnum, b"".join(texts).decode()))


def _is_at(reference: bytes, path: bytes, title: bytes) -> bool:
    """A topic's entry also speaks of the topic's last page."""
    return reference.partition(b"?")[0] == path or reference.startswith(title.rstrip(b"/") + b"/")


def _packed(text: bytes) -> int:
    text = text.replace(BREAK, b" ")
    whole = without_spaces(text)
    words = whole if whole.translate(None, _DIGITS) == whole else without_counts(_start_of(text))
    mask = (1 << _HALF) - 1
    return (crc32(words) & mask) << _HALF | crc32(whole) & mask


def _start_of(text: bytes) -> bytes:
    """The search for counts is meant for short texts."""
    return text[:_MAX_SEARCHED].decode(errors="ignore").encode()
