"""What the engine decides before a request: the run's plan, which URLs to fetch, and how to ask."""

from dataclasses import replace

import pytest
from tools import cases

from crawler.config.options import Options
from crawler.config.stored import to_stored
from crawler.crawling.plan import Mode, UrlFilter, plan_crawl, plan_resume
from crawler.errors import CrawlFailed
from crawler.fetch.reuse import is_usable
from crawler.parse.page import PARSER_VERSION
from crawler.urls.robots import Robots
from storage.records import (
    Answer,
    Check,
    Content,
    Crawl,
    Outcome,
    Page,
    UrlState,
    Validators,
)

SITE = "http://example.com"
CONTENT = Content(PARSER_VERSION, False, 1, 1)
PAGE = Page(Answer(Outcome.PAGE, 200, size=50), Check(1, 1, 100, 1), validators=Validators('"1"'), content=CONTENT)


def stored(**fields):
    crawl = Crawl(SITE, [SITE], to_stored(Options()), ["/docs/"], ["/docs/"], run=3, first_run=2, needs_new_walk=False)
    return replace(crawl, **fields)


@cases(
    ("fields", "options", "expected"),
    {
        "paused": ({}, {}, (Mode.CONTINUE, False, False, False)),
        "paused, with another output": ({}, {"gzip": True}, (Mode.CONTINUE, False, False, False)),
        "paused, with another depth": ({}, {"depth": 2}, (Mode.CONTINUE, False, False, True)),
        "paused, with --no-parent": ({}, {"no_parent": True}, (Mode.CONTINUE, True, False, True)),
        "paused, with seeds": ({}, {"from_sitemap": "old.xml"}, (Mode.CONTINUE, False, True, True)),
        "finished": ({"finished": True}, {}, (Mode.REFRESH, True, True, True)),
        "--fresh": ({"site": "http://other.test"}, {"fresh": True}, (Mode.START, True, True, True)),
        "another site that never answered": (
            {"site": "http://other.test", "start_paths": []},
            {},
            (Mode.START, True, True, True),
        ),
    },
)
def test_the_plan_for_a_stored_crawl(fields, options, expected):
    plan = plan_crawl(stored(**fields), [SITE], Options(**options))
    assert (plan.mode, plan.resolves_start, plan.reads_seeds, plan.needs_new_walk) == expected


def test_no_plan_discards_another_sites_crawl_unasked():
    with pytest.raises(CrawlFailed, match="--fresh"):
        plan_crawl(stored(), ["http://other.test"], Options())


def test_resume_never_refreshes():
    assert plan_resume(stored(finished=True), Options(), given=()).mode is Mode.CONTINUE


@cases(
    ("path", "depth", "expected"),
    {
        "a page": ("/docs/a", 2, UrlState.QUEUED),
        "an excluded start page": ("/docs/", 1, UrlState.QUEUED),
        "an excluded page": ("/docs/old/", 2, UrlState.EXCLUDED),
        "above the start": ("/blog", 2, UrlState.OUTSIDE_ROOT),
        "an action": ("/docs/a?add-to-cart=1", 2, UrlState.ACTION),
        "forbidden": ("/docs/private", 2, UrlState.ROBOTS),
        "the longest URL": ("/docs/" + "x" * 2023, 2, UrlState.QUEUED),
        "too long": ("/docs/" + "x" * 2024, 2, UrlState.LONG_URL),
        "repeating": ("/docs/a/a/a/a", 2, UrlState.REPEATING_PATH),
        "too deep": ("/docs/a", 4, UrlState.PAST_DEPTH),
        "fewer parameters": ("/docs/shop?a=1&b=2", 2, UrlState.QUEUED),
    },
)
def test_which_urls_are_fetched(path, depth, expected):
    options = Options(depth=3, exclude=("/$",), no_parent=True)
    url_filter = UrlFilter(stored(), options, Robots("Disallow: /docs/private"))
    assert url_filter.first_state(path, depth) is expected


@cases(
    ("page", "option_set", "max_bytes", "expected"),
    {
        "the same options": (PAGE, 1, 50, True),
        "other options": (PAGE, 2, 50, False),
        "now too large": (PAGE, 1, 49, False),
        "still too large": (PAGE._replace(answer=Answer(Outcome.TOO_LARGE, 200, size=50)), 1, 50, True),
        "perhaps no longer too large": (PAGE._replace(answer=Answer(Outcome.TOO_LARGE, 200, size=50)), 1, 51, False),
    },
)
def test_which_stored_pages_are_usable(page, option_set, max_bytes, expected):
    assert is_usable(page, option_set, max_bytes) is expected
