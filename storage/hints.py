"""What the order of checks rests on: the cards that were seen, the hints that wait, and how far hints have held."""

import json
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import StrEnum
from itertools import starmap
from typing import NamedTuple

import msgspec

from storage.database import Database
from storage.records import FAILURES

_HAS_WORKED = f"outcome NOT IN {tuple(map(str, sorted(FAILURES)))}"
_IS_A_COPY = "id IN (SELECT id FROM marks WHERE mark = 'copy') AND id NOT IN (SELECT id FROM listings)"
# A kind of hint is distrusted if under a quarter prove true. The counts fade, so about the last 100 trials decide.
_DISTRUSTED_KINDS = "SELECT clue, list FROM trust WHERE taken >= 12 AND 4 * proved < taken"
_IS_DISTRUSTED = f"""(clue, list) IN ({_DISTRUSTED_KINDS})
    AND (:has_budget OR clue NOT IN ('source-date', 'source-drop'))"""
_FADING = 0.99  # with each trial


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


def latest_cards(db: Database, ids: Collection[int]) -> list[Sequence[int]]:
    """Those of each URL, the newest first."""
    query = "SELECT json_group_array(hex((SELECT latest FROM cards WHERE id = value))) FROM json_each(?)"
    (found,) = db.execute(query, (json.dumps(list(ids)),)).fetchone()
    return [array("I", bytes.fromhex(cards)) for cards in json.loads(found)]


def save_cards(db: Database, url_id: int, cards: Sequence[int]) -> None:
    db.execute("REPLACE INTO cards VALUES (?, ?)", (url_id, array("I", cards).tobytes()))


def add(db: Database, ids: Iterable[int], kind: HintKind, first_run: float = float("inf")) -> None:
    """Only for pages that have an answer from before `first_run`."""
    statement = "REPLACE INTO hints (id, clue, list) SELECT id, ?, ? FROM pages WHERE id = ? AND run < ?"
    db.executemany(statement, ((*kind, url_id, first_run) for url_id in ids))


def note_unpublished(db: Database, url_id: int) -> None:
    """For an answer that is about to be stored."""
    db.execute("REPLACE INTO hints (id, clue) VALUES (?, ?)", (url_id, Clue.UNPUBLISHED))


def take(db: Database, url_id: int) -> list[HintKind]:
    """Removes and returns the hints for a URL."""
    rows = db.execute("SELECT clue, list FROM hints WHERE id = ?", (url_id,)).fetchall()
    if rows:
        db.execute("DELETE FROM hints WHERE id = ?", (url_id,))
    return [HintKind(Clue(clue), list_kind) for clue, list_kind in rows]


def next_after(
    db: Database, number: int, clues: Collection[Clue], *, is_distrusted: bool, has_budget: bool
) -> tuple[int, int | None]:
    """The number and URL of the next hint with one of these clues. At the end, there is only a number.

    Without a budget, a source's hints hold however few prove true.
    """
    query = f"""SELECT number, id FROM hints WHERE number > :number AND clue IN (SELECT value FROM json_each(:clues))
        AND ({_IS_DISTRUSTED}) = :wanted ORDER BY number LIMIT 1"""
    values = {"number": number, "clues": json.dumps(list(clues)), "wanted": is_distrusted, "has_budget": has_budget}
    row = db.execute(query, values).fetchone()
    return row or (db.execute("SELECT coalesce(max(number), ?) FROM hints", (number,)).fetchone()[0], None)


def has_any(db: Database, clue: Clue) -> bool:
    return bool(db.execute("SELECT 1 FROM hints WHERE clue = ?", (clue,)).fetchone())


def note_published(db: Database, first_run: int, unconfirmed: Iterable[int]) -> None:
    """An answer of this crawl is no longer unpublished, unless a later check has to confirm it."""
    query = """DELETE FROM hints WHERE clue = ? AND (SELECT run FROM pages WHERE id = hints.id) >= ?
        AND id NOT IN (SELECT value FROM json_each(?))"""
    db.execute(query, (Clue.UNPUBLISHED, first_run, json.dumps(list(unconfirmed))))


def note_trial(db: Database, kind: HintKind, *, has_proved: bool) -> None:
    query = f"""INSERT INTO trust VALUES (?, ?, 1, ?)
        ON CONFLICT (clue, list) DO UPDATE SET taken = taken * {_FADING} + 1, proved = proved * {_FADING} + ?"""
    db.execute(query, (*kind, has_proved, has_proved))


def is_trusted(db: Database, kind: HintKind) -> bool:
    return not db.execute(f"{_DISTRUSTED_KINDS} AND clue = ? AND list = ?", kind).fetchone()


def drop_distrusted(db: Database, *, has_budget: bool) -> None:
    db.execute(f"DELETE FROM hints WHERE {_IS_DISTRUSTED}", {"has_budget": has_budget})
