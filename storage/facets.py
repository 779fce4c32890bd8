"""This walk's count of fetched variants with many parameters, by path."""

from storage.database import Database


def clear(db: Database) -> None:
    db.execute("DELETE FROM facets")


def count_variant(db: Database, path: str, *, listable: bool) -> None:
    db.execute(
        """INSERT INTO facets VALUES (?, 1, ?)
        ON CONFLICT (path) DO UPDATE SET fetched = fetched + 1, listable = listable + excluded.listable""",
        (path, listable),
    )


def is_fruitless(db: Database, path: str, samples: int) -> bool:
    """Whether that many variants were fetched, and none was listable."""
    query = "SELECT 1 FROM facets WHERE path = ? AND fetched >= ? AND NOT listable"
    return bool(db.execute(query, (path, samples)).fetchone())


def fruitless_paths(db: Database, samples: int) -> set[str]:
    return {path for (path,) in db.execute("SELECT path FROM facets WHERE fetched >= ? AND NOT listable", (samples,))}
