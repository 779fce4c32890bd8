"""The sitemaps that an audit judges: their files, their entries, and what is wrong with them as files."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from storage.database import Database
from storage.frontier import add_url, note_linked_as
from storage.lastmod import DateSource
from storage.seeds import packed_group

_DECLARED = ", ".join(f"'{source}'" for source in DateSource if source.is_declared)
_ENTRIES = f"""
    SELECT e.number, e.url, e.lastmod, f.url, e.line, e.id, u.path, p.failing_since NOT NULL,
        CASE WHEN p.lastmod_source IN ({_DECLARED}) THEN p.lastmod END
    FROM entries e CROSS JOIN sitemap_files f ON f.id = e.file
    LEFT JOIN urls u ON u.id = e.id LEFT JOIN pages p ON p.id = e.id
"""


class FileProblem(NamedTuple):
    file: str
    line: int  # 0 for the file as a whole
    message: str
    severity: str


class AuditedEntry(NamedTuple):
    number: int
    url: str  # as it is written, but for spellings that mean the same
    lastmod: str | None
    file: str
    line: int
    # Of the site's URL that it stands for, if it is on the site:
    id: int | None
    path: str | None
    is_failing: bool
    declared_date: str | None  # by its page


class SitemapEntry(NamedTuple):
    url: str
    path: str | None  # if it is on the site
    spelling: str | None
    lastmod: str | None
    file: str
    line: int
    alternates: Mapping[str, str]  # by tag, a path or a URL elsewhere


class AuditedSitemaps(NamedTuple):
    """One reading of them all."""

    files: list[str]
    problems: Iterable[FileProblem]
    entries: Iterable[SitemapEntry]
    is_complete: bool  # every file could be downloaded


def replace_sitemaps(db: Database, sitemaps: AuditedSitemaps) -> None:
    """Of several entries for one URL the first counts, or the first with a date."""
    for table in ("sitemap_files", "sitemap_problems", "entries"):
        db.execute(f"DELETE FROM {table}")
    db.executemany("INSERT INTO sitemap_files (url) VALUES (?)", [(url,) for url in sitemaps.files])
    db.executemany("INSERT OR IGNORE INTO sitemap_problems VALUES (?, ?, ?, ?)", sitemaps.problems)
    for url, path, spelling, lastmod, file, line, alternates in sitemaps.entries:
        url_id = None if path is None else add_url(db, path)
        if path and spelling:
            note_linked_as(db, path, spelling)
        db.execute(
            """INSERT INTO entries (url, id, lastmod, file, line, alternates)
            VALUES (?, ?, ?, (SELECT id FROM sitemap_files WHERE url = ?), ?, ?)
            ON CONFLICT (url) DO UPDATE SET lastmod = excluded.lastmod, file = excluded.file, line = excluded.line
            WHERE lastmod IS NULL AND excluded.lastmod NOT NULL""",
            (url, url_id, lastmod, file, line, packed_group(db, alternates)),
        )


def files(db: Database) -> list[str]:
    """Those that could be read."""
    return [url for (url,) in db.execute("SELECT url FROM sitemap_files ORDER BY id")]


def problems(db: Database, severity: str) -> Iterator[FileProblem]:
    query = "SELECT file, line, message, severity FROM sitemap_problems WHERE severity = ? ORDER BY rowid"
    return map(FileProblem._make, db.execute(query, (severity,)))


def usual_days(db: Database) -> dict[str, str]:
    """By file, the day that more than half of its dated entries give."""
    rows = db.execute(
        """SELECT url, day FROM sitemap_files JOIN (
            SELECT file, substr(lastmod, 1, 10) AS day, count(*) AS same,
                sum(count(*)) OVER (PARTITION BY file) AS dated
            FROM entries WHERE lastmod NOT NULL GROUP BY file, day
        ) ON id = file WHERE 2 * same > dated"""
    )
    return dict(rows)


def entries(db: Database) -> Iterator[AuditedEntry]:
    return map(AuditedEntry._make, db.execute(f"{_ENTRIES} ORDER BY e.number"))


def numbered(db: Database, numbers: Iterable[int]) -> Iterator[AuditedEntry]:
    for number in numbers:
        yield AuditedEntry._make(db.execute(f"{_ENTRIES} WHERE e.number = ?", (number,)).fetchone())


def entries_for(db: Database, url_id: int) -> Iterator[AuditedEntry]:
    return map(AuditedEntry._make, db.execute(f"{_ENTRIES} WHERE e.id = ? ORDER BY e.number", (url_id,)))
