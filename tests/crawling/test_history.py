"""Times and grace, from one fetch to the next."""

from tools import cases

from crawler.crawling.history import GRACE_SECONDS, after_temporary_failure, with_times, without_future_date
from storage.lastmod import DateSource, Lastmod
from storage.records import Answer, Check, Content, Facts, History, Links, Outcome, Page

OLD, NEW, NOW = "2020-01-01", "2021-01-01", "1970-01-01T00:01:40Z"
BEFORE = Lastmod(OLD, DateSource.HEADER, revision=1)


def page():
    return Page(Answer(Outcome.PAGE, 200), Check(1, 1, 100, 1), content=Content(2, False, 1, 1), lastmod=BEFORE)


def failed(at, status=500):
    return Page(Answer(Outcome.HTTP_ERROR, status, f"HTTP {status}"), Check(2, 2, at, 1))


def test_grace_runs_from_the_first_failure():
    first = after_temporary_failure(failed(1000), page(), previous_is_usable=True, first_run=1)
    last = after_temporary_failure(failed(999 + GRACE_SECONDS), first, previous_is_usable=True, first_run=1)
    over = after_temporary_failure(failed(1000 + GRACE_SECONDS), last, previous_is_usable=True, first_run=1)
    assert [step.covered_failure for step in (first, last, over)] == ["http-error: HTTP 500"] * 2 + [None]
    assert (over.has_worked, over.failure.since, over.lastmod) == (False, 1000, BEFORE)


def test_an_answer_under_other_options_gets_no_grace():
    assert not after_temporary_failure(failed(1000), page(), previous_is_usable=False, first_run=1).has_worked


@cases(
    ("now", "expected"),
    {
        "the same": (page(), (100, 2, 1)),
        "other links": (page()._replace(links=Links(nofollow=b"1234")), (100, 100, 1)),
        "a new noindex": (page()._replace(facts=Facts(noindex="meta")), (100, 100, 100)),
        "a new canonical": (page()._replace(target=7), (100, 100, 100)),
        "gone": (failed(100, 404), (100, 100, 100)),
    },
)
def test_what_counts_as_a_change(now, expected):
    assert with_times(now, page()._replace(history=History(3, 2, 1))).history == expected


def test_other_content_counts_as_a_change():
    assert with_times(page(), page()._replace(history=History(3, 2, 1)), is_edited=True).history == (100, 100, 1)


@cases(
    ("statuses", "has_worked", "first_run", "expected"),
    {
        "a 500 in two crawls": ((500, 500), False, 3, True),
        "no answer, then a 503": ((None, 503), False, 3, True),
        "twice in one crawl": ((500, 500), False, 2, False),
        "a 429": ((429, 429), False, 3, False),
        "a page that once worked": ((500, 500), True, 3, False),
    },
)
def test_which_failures_are_broken_links(statuses, has_worked, first_run, expected):
    stored = page() if has_worked else None
    for status in statuses:
        stored = after_temporary_failure(failed(1000, status), stored, previous_is_usable=False, first_run=first_run)
    assert stored.failure.is_broken_link is expected


@cases(
    ("source", "server_date", "expected"),
    {
        "an observed date becomes now": (DateSource.OBSERVED, None, NOW),
        "a stated date goes": (DateSource.HEADER, None, None),
        "the server's clock says that ours is behind": (DateSource.OBSERVED, "Mon, 01 Feb 2021 00:00:00 GMT", NEW),
    },
)
def test_a_date_in_the_future_is_void(source, server_date, expected):
    stored = page()._replace(lastmod=Lastmod(NEW, source))
    assert without_future_date(stored, 100, server_date).lastmod.date == expected
