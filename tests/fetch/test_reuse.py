"""How far a stored answer is trusted: whether it needs a request, and whether that may be conditional."""

import time

from tools import cases

from crawler.config.options import Options
from crawler.fetch.reuse import conditional_headers, headers_are_unchanged, is_due_in_full, is_kept_out, needs_request
from crawler.parse.page import PARSER_VERSION
from storage.records import (
    Answer,
    Check,
    Content,
    Crawl,
    Facts,
    Failure,
    History,
    Links,
    Outcome,
    Page,
    Validators,
)

DAY = 86_400
NOW = int(time.time())
CONTENT = Content(PARSER_VERSION, False, 1, 1)
PAGE = Page(Answer(Outcome.PAGE, 200), Check(1, 1, NOW - DAY, 1), validators=Validators('"1"'), content=CONTENT)
DATED = Validators(last_modified="then")
FAILURE = Failure(1, Outcome.HTTP_ERROR, "")


def days_ago(days):
    return NOW - days * DAY


def checked(days, run=1):
    return Check(1, run, days_ago(days), 1)


@cases(
    ("fields", "expected"),
    {
        "from an earlier crawl": ({}, True),
        "from an earlier run of this crawl": ({"check": checked(1, run=2)}, False),
        "failed in an earlier run": ({"check": checked(1, run=2), "failure": FAILURE}, True),
        "failed in this run": ({"check": checked(0, run=3), "failure": FAILURE}, False),
    },
)
def test_which_stored_pages_need_a_request(fields, expected):
    crawl = Crawl("http://a.test", [], {}, ["/"], ["/"], run=3, first_run=2)
    assert needs_request(PAGE._replace(**fields), crawl) is expected


@cases(
    ("fields", "expected"),
    {
        "an ETag": ({}, {"If-None-Match": '"1"'}),
        "Apache's": ({"validators": Validators('W/"1-gzip"')}, {"If-None-Match": 'W/"1-gzip", W/"1"'}),
        "a date": ({"validators": DATED}, {"If-Modified-Since": "then"}),
        "a date, just after a change": ({"validators": DATED, "history": History(0, days_ago(7))}, {}),
        "a date, once a change has stood": (
            {"validators": DATED, "history": History(0, days_ago(8))},
            {"If-Modified-Since": "then"},
        ),
        "an ETag, just after a change": ({"history": History(0, days_ago(1))}, {"If-None-Match": '"1"'}),
        "an older parser's": ({"content": CONTENT._replace(parser_version=PARSER_VERSION - 1)}, {}),
        "a redirect": ({"answer": Answer(Outcome.REDIRECT, 200)}, {}),
        "a copy of another page": ({"links": Links(mirrored=b"1234")}, {}),
    },
)
def test_when_a_request_is_conditional(fields, expected):
    assert conditional_headers(PAGE._replace(**fields)) == expected


@cases(
    ("fields", "options", "expected"),
    {
        "a plain page": ({}, {}, False),
        "noindex": ({"facts": Facts(noindex="meta")}, {}, True),
        "noindex, ignored": ({"facts": Facts(noindex="meta")}, {"ignore_noindex": True}, False),
        "another canonical": ({"target": 7}, {}, True),
    },
)
def test_which_pages_their_facts_keep_out(fields, options, expected):
    assert is_kept_out(PAGE._replace(**fields), Options(**options)) is expected


def test_full_fetches_are_spread_evenly_over_days_15_to_29():
    def due_after(days):
        page = PAGE._replace(history=History(days_ago(days)))
        return sum(is_due_in_full(f"/item/{number}", page, NOW) for number in range(1500))

    assert (due_after(14), due_after(29)) == (0, 1500)
    assert all(60 < due_after(days) - due_after(days - 1) < 140 for days in range(15, 30))


@cases(
    ("before", "now", "expected"),
    {
        "a bare 304": (Validators(robots_header="noarchive", link_header=1), Validators(), True),
        "a new noindex": (Validators(), Validators(robots_header="noindex"), False),
        "a noindex that may be gone": (Validators(robots_header="noindex"), Validators(), False),
        "other links": (Validators(link_header=1), Validators(link_header=2), False),
    },
)
def test_whether_a_304_confirms_the_headers(before, now, expected):
    assert headers_are_unchanged(before, now) is expected
