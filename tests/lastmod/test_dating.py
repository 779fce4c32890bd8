"""The dates that follow from one answer after another."""

from tools import cases, parsed

from crawler.lastmod.comparison import Context, compare
from crawler.lastmod.dating import date_page
from crawler.parse.page import PARSER_VERSION
from crawler.parse.stated_dates import StatedDates
from storage.lastmod import DateSource, StatedDate
from storage.records import Answer, Check, Content, History, Outcome, Page, Validators

OLD, NEW, NOW = "2020-01-01", "2021-01-01", "2023-11-14T22:13:20Z"


def night(previous, body="a", declared=None, doubted=None, header=None, seed=None, rules=1, etag=None):
    """As if no other page had changed. A document has no body."""
    read = parsed(body or "")
    content = Content(PARSER_VERSION, False, read.fingerprint, None if body is None else read.digest)
    check = Check(1, 1, 1_700_000_000, 1)
    page = Page(Answer(Outcome.PAGE, 200, size=len(body or "")), check, content=content, history=History(check.at))
    comparison = compare(previous and previous.snapshot, [read.passages], Context(rules, 1), check.at)
    dates = StatedDates(declared and StatedDate(declared, DateSource.JSON_LD), doubted, header)
    page, change = date_page(page._replace(validators=Validators(etag)), previous, comparison, dates, seed)
    if change is None:
        return page
    return page._replace(
        lastmod=change.if_changed if change.may_be_an_edit else change.if_unchanged, snapshot=change.snapshot
    )


@cases(
    ("nights", "date", "changes"),
    {
        "a declared date first": ([{"declared": OLD, "seed": NEW, "header": NEW}], OLD, 0),
        "then the sitemap's": ([{"seed": OLD, "header": NEW}], OLD, 0),
        "a deployment": ([{"header": OLD}, {"header": NEW}], OLD, 0),
        "an edit with its header": ([{"header": OLD}, {"header": NEW, "body": "b"}], NEW, 1),
        "an edit after a deployment": ([{"header": OLD}, {"header": NEW}, {"header": NEW, "body": "b"}], NOW, 1),
        "a new declared date": ([{"declared": OLD}, {"declared": NEW}], NEW, 1),
        "a date left standing": ([{"declared": OLD}, *[{"declared": OLD, "body": "b"}] * 2], NOW, 1),
        "a theme that begins to declare": ([{}, {"declared": OLD}], OLD, 0),
        "always the present": ([{"doubted": OLD}, {"doubted": NEW}], None, 0),
        "published as it was fetched": ([{"doubted": NEW}, {"declared": NEW}], NEW, 0),
        "edited as it was fetched": (
            [{"declared": OLD}, {"doubted": NEW, "body": "b"}, *[{"declared": NEW, "body": "b"}] * 2],
            NOW,
            1,
        ),
        "a date that proves true": ([{"declared": OLD}, {"doubted": NEW}, {"declared": NEW}], NEW, 1),
        "a declaration that goes and comes back": (
            [{"declared": OLD}, {"declared": OLD, "body": "b"}, {"body": "b"}, {"declared": OLD, "body": "b"}],
            NOW,
            1,
        ),
        "a wrong date put right": ([{"declared": NEW}, {"declared": OLD}], OLD, 1),
        "other selectors, and so another declaration": ([{"declared": OLD}, {"declared": NEW, "rules": 2}], OLD, 0),
        "a regenerated sitemap": ([{"seed": OLD}, {"seed": NEW}], OLD, 0),
        "a sitemap that lags": ([{"seed": OLD}, {"seed": NEW, "body": "b"}], NOW, 1),
        "a newer document": ([{"body": None, "header": OLD}, {"body": None, "header": NEW}], NEW, 1),
        "no text, other bytes": ([{"body": "<i>", "header": OLD}, {"body": "<b>", "header": NEW}], NEW, 1),
        "no text, the same bytes": ([{"body": "<i>", "header": OLD}, {"body": "<i>", "header": NEW}], OLD, 0),
        "other selectors": ([{"header": OLD}, {"body": "b", "header": NEW, "rules": 2}], OLD, 0),
    },
)
def test_lastmod(nights, date, changes):
    page = None
    for answer in nights:
        page = night(page, **answer)
    assert (page.lastmod.date, page.lastmod.revision) == (date, changes)


@cases(
    ("before", "now", "date", "changes"),
    {
        "a new parser alone": ({}, {"body": "b"}, None, 0),
        "and a deployment": ({"header": OLD}, {"header": NEW, "etag": "b"}, OLD, 0),
        "and other text, with no snapshot to compare": ({}, {"body": "bb", "etag": "b"}, None, 0),
        "other bytes without text": ({"body": "<i>", "header": OLD}, {"body": "<b>", "header": NEW}, OLD, 0),
        "a date that it did not read": ({}, {"declared": OLD}, OLD, 0),
        "a better date": ({"header": NEW}, {"declared": OLD}, NEW, 0),
        "a date since the last check": ({"declared": OLD}, {"declared": "2024-01-01"}, "2024-01-01", 1),
    },
)
def test_after_format_1(before, now, date, changes):
    page = night(None, **before)
    page = page._replace(snapshot=None, content=page.content._replace(parser_version=1))
    for _ in range(2):
        page = night(page, **now)
        assert (page.lastmod.date, page.lastmod.revision) == (date, changes)
    assert night(page, body="a later edit").lastmod.revision == changes + 1
