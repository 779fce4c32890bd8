"""What the order of checks rests on: the cards that were seen, the hints that wait, and how far hints have held."""

import json
from collections.abc import Collection, Iterable, Iterator
from enum import StrEnum
from itertools import starmap
from typing import NamedTuple

import msgspec

from storage.database import Database

_HAS_WORKED = "outcome NOT IN ('blocked', 'http-error', 'network-error')"
_IS_A_COPY = "id IN (SELECT id FROM marks WHERE mark = 'copy') AND id NOT IN (SELECT id FROM listings)"
_IS_OF_A_KIND = "clue || ' ' || list IN (SELECT value FROM json_each(:kinds))"


class Clue(StrEnum):
    """Why a page may have changed."""

    SOURCE_DATE = "source-date"  # its date in a source has risen
    SOURCE_DROP = "source-drop"  # a source no longer has it
    CARD = "card"  # its card has other words
    FIRST_CARD = "first-card"  # no list had shown it before, and now one does
    COUNT = "count"  # its card has another count
    GAP = "gap"  # its card has vanished from between two that stayed
    RETURN = "return"  # it is no page, yet a list or a source has taken it up
    ALIAS = "alias"  # a new URL, such as that of a post, names it as its page
    PAGER = "pager"  # most cards on the page before it are new or changed
    END = "end"  # an earlier page of its list has other text, such as a total, but no new URL
    # These are not put to the test:
    ORIGINAL = "original"  # a fresher answer names it, or may be a copy of it
    SIBLING = "sibling"  # a page of its kind has changed, and that may be the template
    UNPUBLISHED = "unpublished"  # its answer has changed, and no sitemap has been published from that


class HintKind(NamedTuple):
    clue: Clue
    list: str = ""  # the kind of list that gave the clue

    def __str__(self) -> str:
        return f"{self.clue} {self.list}"


class Trust(NamedTuple):
    """Of the latest hints of one kind."""

    taken: float = 0
    proved: float = 0


class Candidate(msgspec.Struct, gc=False):
    """A page of the walk that this crawl has not checked."""

    id: int
    checked_at: int = 0
    run: int = 0  # that checked it
    is_wanted: bool = True  # it is a page, or the way to one
    finds: float = 0
    days_watched: float = 30
    cards: int = 0
    has_changed: bool = False  # at its last check
    outcome_changed_at: int | None = None
    is_failing: bool = False  # and its last good answer stands in
    unavailable_after: str | None = None


def candidates(db: Database, walk: int, first_run: int) -> Iterator[Candidate]:
    """A copy has no finds or cards, as they are those of the page that it repeats."""
    rows = db.execute(
        f"""SELECT id, checked_at, run,
            (u.state != 'held' AND {_HAS_WORKED} AND NOT coalesce(is_barren, 0)
                AND id NOT IN (SELECT id FROM marks WHERE mark = 'soft-404'))
                OR id IN (SELECT id FROM listings WHERE revision NOT NULL),
            iif({_IS_A_COPY}, 0, finds), days_watched, iif({_IS_A_COPY}, 0, cards),
            changed, outcome_changed_at, failing_since NOT NULL AND {_HAS_WORKED},
            iif(instr(facts, '"unavailable_after"'), json_extract(facts, '$.unavailable_after'), NULL)
        FROM pages p CROSS JOIN urls u USING (id) LEFT JOIN unproven USING (id)
        WHERE u.walk = ? AND u.state IN ('listable', 'unlisted', 'failed', 'held') AND p.run < ?""",
        (walk, first_run),
    )
    return starmap(Candidate, rows)


def latest_cards(db: Database) -> Iterator[tuple[int, bytes]]:
    return db.execute("SELECT id, latest FROM cards")


def save_cards(db: Database, rows: Iterable[tuple[int, bytes]]) -> None:
    db.executemany("REPLACE INTO cards VALUES (?, ?)", rows)


def add(db: Database, ids: Iterable[int], kind: HintKind, first_run: float = float("inf")) -> int:
    """Only for pages that have an answer from before `first_run`. Returns for how many that is."""
    statement = "REPLACE INTO hints (id, clue, list) SELECT id, ?, ? FROM pages WHERE id = ? AND run < ?"
    return db.executemany(statement, ((*kind, url_id, first_run) for url_id in ids)).rowcount


def take(db: Database, url_id: int) -> list[HintKind]:
    """Removes and returns the hints for a URL."""
    rows = db.execute("SELECT clue, list FROM hints WHERE id = ?", (url_id,)).fetchall()
    if rows:
        db.execute("DELETE FROM hints WHERE id = ?", (url_id,))
    return [HintKind(Clue(clue), list_kind) for clue, list_kind in rows]


def next_after(
    db: Database, number: int, clues: Collection[Clue], distrusted: Collection[HintKind], *, is_distrusted: bool
) -> tuple[int, int | None]:
    """The number and URL of the next hint with one of these clues. At the end, there is only a number."""
    row = db.execute(
        f"""SELECT number, id FROM hints WHERE number > :number AND clue IN (SELECT value FROM json_each(:clues))
            AND ({_IS_OF_A_KIND}) = :is_distrusted ORDER BY number LIMIT 1""",
        {
            "number": number,
            "clues": json.dumps(list(clues)),
            "kinds": _as_json(distrusted),
            "is_distrusted": is_distrusted,
        },
    ).fetchone()
    return row or (db.execute("SELECT coalesce(max(number), ?) FROM hints", (number,)).fetchone()[0], None)


def has_any(db: Database, clue: Clue) -> bool:
    return bool(db.execute("SELECT 1 FROM hints WHERE clue = ?", (clue,)).fetchone())


def drop(db: Database, kinds: Collection[HintKind]) -> None:
    db.execute(f"DELETE FROM hints WHERE {_IS_OF_A_KIND}", {"kinds": _as_json(kinds)})


def note_published(db: Database, first_run: int, unconfirmed: Iterable[int]) -> None:
    db.execute(
        """DELETE FROM hints WHERE clue = ? AND (SELECT run FROM pages WHERE id = hints.id) >= ?
            AND id NOT IN (SELECT value FROM json_each(?))""",
        (Clue.UNPUBLISHED, first_run, json.dumps(list(unconfirmed))),
    )


def trust(db: Database) -> dict[HintKind, Trust]:
    rows = db.execute("SELECT * FROM trust")
    return {HintKind(Clue(clue), list_kind): Trust(*counts) for clue, list_kind, *counts in rows}


def save_trust(db: Database, kind: HintKind, counts: Trust) -> None:
    db.execute("REPLACE INTO trust VALUES (?, ?, ?, ?)", (*kind, *counts))


def _as_json(kinds: Collection[HintKind]) -> str:
    return json.dumps(list(map(str, kinds)))
