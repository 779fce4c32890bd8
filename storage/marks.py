"""What junk detection found out about single URLs and parameters, by comparing pages or by asking the site."""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

from storage.database import Database
from storage.packing import unpack_ids

# A mark is void once its page looks different.
_HOLDS = "FROM marks m CROSS JOIN pages p USING (id) WHERE m.likeness IS p.likeness"


class Mark(StrEnum):
    SOFT_404 = "soft-404"  # the evidence is the made-up path that gave the same
    COPY = "copy"  # it has nothing of its own; the evidence is the id of the page that it repeats, if there is one
    NOTHING_NEW = "nothing-new"  # format 2's mark for a page of a trap, which holds until the page is read again
    SAMPLE = "sample"  # an unlisted page that another night may not fetch
    RANDOM = "random"  # a redirect; the evidence is another target that it gave


class LearnedId(NamedTuple):
    """A parameter that is removed from every URL."""

    name: str
    pattern: str  # of its values
    evidence: str
    example: str  # a path that has it
    urls_not_fetched: int = 0  # that were waiting with it


def replace_marks(db: Database, mark: Mark, evidence_by_id: Iterable[tuple[int, str | None]]) -> None:
    db.execute("DELETE FROM marks WHERE mark = ?", (mark,))
    rows = ((mark, evidence, url_id) for url_id, evidence in evidence_by_id)
    db.executemany("REPLACE INTO marks SELECT ?, id, likeness, ? FROM pages WHERE id = ?", rows)


def replace_copies(
    db: Database, originals_by_id: Iterable[tuple[int, int | None]], parser_version: int, since_run: int
) -> None:
    """A page that an older parser stored cannot be compared, and keeps its mark.

    So does an unpublished one that was last checked before `since_run`, unless its original has gone.
    """
    db.execute("CREATE TEMP TABLE copies (id INTEGER PRIMARY KEY, original INTEGER)")
    db.executemany("INSERT INTO copies VALUES (?, ?)", originals_by_id)
    db.execute(
        """DELETE FROM marks WHERE mark IN (?, ?)
            AND (SELECT parser_version FROM pages WHERE id = marks.id) = ?
            AND ((SELECT run FROM pages WHERE id = marks.id) >= ?
                OR (SELECT revision FROM listings WHERE id = marks.id) NOT NULL
                OR (SELECT state FROM urls WHERE id = marks.evidence) != 'listable')""",
        (Mark.COPY, Mark.NOTHING_NEW, parser_version, since_run),
    )
    db.execute(
        """INSERT INTO marks SELECT ?, id, likeness, original FROM copies JOIN pages USING (id) WHERE true
        ON CONFLICT (mark, id) DO NOTHING""",
        (Mark.COPY,),
    )
    db.execute("DROP TABLE copies")


def marked(db: Database, mark: Mark) -> Iterator[tuple[int, str]]:
    """Each id with its evidence."""
    return db.execute(f"SELECT id, evidence {_HOLDS} AND mark = ?", (mark,))


def ids_marked(db: Database, *marks: Mark) -> Iterator[int]:
    return (url_id for mark in marks for url_id, _ in marked(db, mark))


def evidence_for(db: Database, mark: Mark, url_id: int) -> str | None:
    row = db.execute(f"SELECT coalesce(evidence, '') {_HOLDS} AND mark = ? AND id = ?", (mark, url_id)).fetchone()
    return row[0] if row else None


def counters(db: Database) -> set[int]:
    """The shapes of the blocks whose numbers moved between two requests."""
    return {shape for (shape,) in db.execute("SELECT shape FROM counters")}


def save_counters(db: Database, shapes: Iterable[int]) -> None:
    db.execute("DELETE FROM counters")
    db.executemany("INSERT INTO counters VALUES (?)", zip(shapes))


def learned_ids(db: Database) -> list[LearnedId]:
    return [LearnedId(*row) for row in db.execute("SELECT * FROM learned_ids ORDER BY rowid")]


def learn_id(db: Database, learned: LearnedId, ids: set[int]) -> None:
    """`ids` are the URLs that hold it. Any page that names one of them has to be read again."""
    db.execute("INSERT INTO learned_ids VALUES (?, ?, ?, ?, ?)", learned)
    rows = db.execute("SELECT id, target, links FROM pages")
    stale = [url_id for url_id, target, links in rows if target in ids or not ids.isdisjoint(unpack_ids(links))]
    db.executemany("UPDATE pages SET option_set = NULL WHERE id = ?", zip(stale))
    db.executemany("UPDATE urls SET state = 'volatile-id' WHERE id = ?", zip(ids))


def forget_id(db: Database, learned: LearnedId) -> None:
    """Any stored link may have lost it, so every page has to be read again."""
    db.execute("DELETE FROM learned_ids WHERE name = ? AND pattern = ?", (learned.name, learned.pattern))
    db.execute("UPDATE pages SET option_set = NULL")
