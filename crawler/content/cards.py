"""Cards: the entries of a page's lists, each a link with the text beside it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from zlib import crc32

from crawler.content.counts import MAX_ANNOTATION, has_digit, without_counts
from crawler.content.main_part import BREAK, LINK, MEDIA, TEASER, MainPart, has_letters, take_out, without_spaces

_MAX_LINKS = 500  # of a page's main part, that are read for cards
_LEAST_CARDS = 3  # in a row, unless they are teasers
_MAX_BESIDE = 300  # bytes of text in a line, beside its links
_MAX_SEARCHED = 1000  # bytes of a card, for counts
_MAX_LINES = 12
_LINES_ABOVE_A_BUTTON = 2
_HALF = 16  # bits


class _ListItem(NamedTuple):
    lines: list[bytes]
    references: Sequence[bytes]  # one for each link
    is_teaser: bool


def cards_in(main: MainPart) -> dict[str, int]:
    """Each card by its link's reference, as a hash of its words and a hash of all its text, packed into one number."""
    text, _ = take_out(main.marked, MEDIA)
    text = LINK.join(text.split(LINK, 2 * _MAX_LINKS + 1)[: 2 * _MAX_LINKS + 1])
    texts = dict(_buttons(text, main.references))
    for entries in _lists(text, main.references):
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
    by_reference = Counter(references)
    for before, link, reference in zip(pieces[::2], pieces[1::2], references, strict=False):
        if by_text[link] >= _LEAST_CARDS and by_reference[reference] == 1 and link.strip() and b"?" not in reference:
            *above, on_its_line = before.replace(TEASER, b"").split(BREAK)
            lines = list(filter(bytes.strip, [*above, on_its_line]))
            if lines and reference and len(on_its_line.strip()) <= MAX_ANNOTATION:
                yield reference, b" ".join(lines[-_LINES_ABOVE_A_BUTTON:])


def _lists(text: bytes, references: Sequence[bytes]) -> Iterator[list[_ListItem]]:
    """The runs of entries, which prose ends. Short lines after an entry belong to it."""
    entries: list[_ListItem] = []
    links_before = 0
    for number, part in enumerate(text.split(TEASER)):
        is_teaser = number % 2 == 1
        for line in [part] if is_teaser else filter(bytes.strip, part.split(BREAK)):
            links = line.count(LINK) // 2
            if links and (is_teaser or _is_an_entry(line)):
                entries.append(_ListItem([line], references[links_before : links_before + links], is_teaser))
            elif entries and not links and _continues(entries[-1], line):
                entries[-1].lines.append(line)
            elif entries:
                yield entries
                entries = []
            links_before += links
    yield entries


def _is_an_entry(line: bytes) -> bool:
    beside_links = without_spaces(line).split(LINK)[::2]
    return len(beside_links[0]) <= MAX_ANNOTATION and sum(map(len, beside_links)) <= _MAX_BESIDE


def _continues(entry: _ListItem, line: bytes) -> bool:
    return not entry.is_teaser and len(entry.lines) < _MAX_LINES and len(without_spaces(line)) <= MAX_ANNOTATION


def _cards_of(entry: _ListItem) -> list[tuple[bytes, bytes]]:
    """Each reference with its text. An entry is about its longest link, and not about its author or its tags."""
    pieces = BREAK.join(entry.lines).split(LINK)
    links = zip(entry.references, map(bytes.strip, pieces[1::2]), strict=False)
    named = [(reference, text) for reference, text in links if reference and text and not text.isdigit()]
    if not named or not (entry.is_teaser or has_letters(b"".join(pieces[::2]))):
        return named  # each of a row of bare links is a card of its own
    title, _ = max(named, key=lambda link: len(link[1]))
    # A topic's entry also speaks of the topic's last page.
    path = title.partition(b"?")[0]
    folder = title.rstrip(b"/") + b"/"
    text = b" ".join(pieces)
    references = filter(None, entry.references)
    return [(link, text) for link in references if link.partition(b"?")[0] == path or link.startswith(folder)]


def _packed(text: bytes) -> int:
    text = text.replace(BREAK, b" ")
    whole = without_spaces(text)
    words = without_counts(text[:_MAX_SEARCHED]) if has_digit(whole) else whole
    mask = (1 << _HALF) - 1
    return (crc32(words) & mask) << _HALF | crc32(whole) & mask
