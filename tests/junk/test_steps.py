"""Kinds of step, and when they close."""

import pytest
from tools import cases

from crawler.junk.steps import Kind, Result, Step, link_label, numbered_series, step_to, turned_parameter
from crawler.urls.forms import Shapes


def step(target, source, is_ordinary=True):
    return step_to(target, source, Shapes(), is_from_ordinary_page=is_ordinary)


@cases(
    ("target", "source", "is_ordinary", "expected"),
    {
        "to a plain page": ("/a/b.html", "/", True, Step(True, False, "/*/*.html", (), ())),
        "a first filter": ("/s?f=1", "/s", True, Step(True, False, "", ("f",), ())),
        "one more filter": ("/s?f=1&g=2", "/s?f=1", False, Step(False, False, "", ("g",), ("*",))),
        "a query that is carried along": ("/b?rev=1", "/a?rev=1", False, Step(False, False, "**", (), ("rev",))),
        "a date": ("/c/2031/05/", "/c/2031/04/", False, Step(True, True, "/*/*/*/", (), ())),
        "numbered names": ("/s?attr17=x", "/s", True, Step(True, False, "", ("attr#",), ())),
    },
)
def test_steps(target, source, is_ordinary, expected):
    assert step(target, source, is_ordinary) == expected


def test_a_filter_is_one_kind_on_every_path():
    assert step("/hats/?size=2", "/hats/") == step("/shop/socks?size=xl", "/shop/socks")


def barren_run(kind, result, source):
    answers = 0
    while not kind.is_closed:
        kind.note_barren(result, source)
        answers += 1
    return answers


@cases(
    ("target", "source", "is_ordinary", "result", "expected"),
    {
        "unindexable": ("/t?a=1", "/", True, Result.UNINDEXABLE, 30),
        "copies from a page with a query": ("/t?a=1", "/p?id=1", True, Result.COPY, 100),
        "copies from a plain page": ("/t?a=1", "/", True, Result.COPY, 1000),
        "from a copy": ("/t?a=1", "/p?v=1", False, Result.COPY, 10),
        "dated": ("/c/2031/05/", "/c/2031/04/", False, Result.COPY, 100),
    },
)
def test_the_run_that_closes_a_kind(target, source, is_ordinary, result, expected):
    assert barren_run(Kind(1, step(target, source, is_ordinary)), result, source) == expected


@pytest.mark.parametrize(("pages", "ways", "expected"), [(1, 0, 60), (50, 0, 300), (0, 50, 30)])
def test_pages_lengthen_the_run_up_to_ten_times_and_ways_only_begin_it_anew(pages, ways, expected):
    kind = Kind(1, step("/t?a=1", "/"))
    barren_run(kind, Result.UNINDEXABLE, "/")
    for result in [Result.PAGE] * pages + [Result.WAY] * ways:
        kind.note_yield(result)
    assert barren_run(kind, Result.UNINDEXABLE, "/") == expected


@pytest.mark.parametrize(("target", "stays_closed"), [("/t?a=1", True), ("/c/2031/05/", False)])
def test_a_kind_stays_closed_overnight_unless_it_is_dated(target, stays_closed):
    kind = Kind(1, step(target, "/"))
    barren_run(kind, Result.UNINDEXABLE, "/")
    assert kind.for_next_walk().is_closed is stays_closed


def test_each_doubling_of_the_urls_that_wait_takes_one_more_sample():
    assert [Kind(1, step("/a", "/"), waiting=waiting).samples_due for waiting in (0, 1, 2, 4, 1024)] == [0, 1, 2, 3, 11]


def test_what_may_be_another_page_of_a_list():
    assert turned_parameter("/l?page=2", "/l") == "page"
    assert turned_parameter("/l?t=a&after=k2", "/l?t=a&after=k1") == "after"
    assert turned_parameter("/l?colour=red", "/l") is None
    assert numbered_series("/blog/page/3/", "/blog/page/2/") == "/blog/page/#/"
    assert numbered_series("/blog/3/", "/news/2/") is None


@cases(
    ("source", "target", "texts", "is_same"),
    {
        "two products": ("/shop", "/p?id=1", ("Part 1", "Part 2"), False),
        "a filter's counts": ("/shop", "/shop?f=1", ("Red (1)", "Red (2)"), True),
        "times in a history": ("/log?p=1", "/old?id=1", ("May 3, 10:00", "May 4, 11:30"), True),
    },
)
def test_numbers_make_a_links_text_new_only_in_a_name(source, target, texts, is_same):
    first, second = (link_label({target: text}, source, target) for text in texts)
    assert (first == second) is is_same
