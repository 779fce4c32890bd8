from pathlib import Path

from tools import cases

from storage import queries
from storage.database import writing
from storage.lastmod import BlockHashes, DateSource, Lastmod, Snapshot
from storage.records import (
    Activity,
    Answer,
    Check,
    Choice,
    Content,
    CookieGate,
    Facts,
    Failure,
    History,
    Links,
    Outcome,
    Page,
    Validators,
)
from storage.rows import save_page

BARE = Page(Answer(Outcome.NETWORK_ERROR, None), Check(1, 2, 3, None))
FULL = Page(
    Answer(Outcome.PAGE, 200, "detail", 1, 2),
    Check(3, 4, 5, 6, Choice.AT_RANDOM),
    Failure(7, Outcome.BLOCKED, "failure", True),
    8,
    CookieGate.NEEDS_JAR,
    Validators("etag", "date", "robots", 9),
    Content(10, True, 11, 12),
    Facts('a "title"\0 é', "noindex", "2030-01-01", "canonical", "http://a.test", "relative", True),
    Lastmod("2020", DateSource.HEADER, "2021", True, 13, "2022", "Text went."),
    Links(b"a", b"b", b"c", "[]", b"d"),
    History(14, 15, 16),
    Activity(0.5, 2.5, 22),
    Snapshot(17, 18, BlockHashes(1, b"efgh", 2, (19,)), BlockHashes(), True, 20, 21),
)


@cases("page", {"bare": BARE, "full": FULL, "a target elsewhere": BARE._replace(target="https://example.org/")})
def test_a_page_is_read_back_as_it_was_saved(page):
    with writing(Path("crawl.db"), print, create=True) as db:
        save_page(db, 1, page)
        assert queries.page_by_id(db, 1) == page
