"""Old builds of SQLite, and errors that are not the file's fault."""

import sqlite3
from pathlib import Path

import pytest
from sites import web
from tools import cases, listed

import crawler
from storage.database import writing
from storage.errors import StateError


def test_too_old_a_build_is_named_before_anything_is_touched(serve, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.31.1")
    site = serve(web(2))
    with pytest.raises(crawler.CrawlFailed, match=r"SQLite 3\.31\.1.* 3\.34 or newer"):
        listed(site)
    assert (site.log, list(Path().iterdir())) == ([], [])


@cases(
    "statement",
    {
        "unknown syntax": "SELECT FROM",
        "a missing function": "SELECT json_nothing(1)",
        "a broken constraint": "INSERT INTO crawl VALUES (2, '')",
        "a missing parameter": "SELECT ?",
    },
)
def test_an_sql_error_is_not_called_damage(statement):
    with pytest.raises(StateError, match="Keep the file") as error, writing(Path("crawl.db"), print, create=True) as db:
        db.execute(statement)
    assert "damaged" not in str(error.value)
