"""Forms of URLs, and the census that makes families of them."""

import re
from datetime import date

from hypothesis import given
from hypothesis import strategies as st
from tools import cases

from crawler.junk import census
from crawler.junk.census import Census
from crawler.junk.family import ENOUGH
from crawler.junk.id_set import IdSet
from crawler.urls.forms import all_forms, forms_of, widest_form
from crawler.urls.parameters import VolatileId, is_variant, without_ids
from crawler.urls.shapes import date_in


@cases(
    ("target", "expected"),
    {
        "a path": ("/a/b", ["/a/b", "/a/*", "/*/b"]),
        "a number": ("/item/17/", ["/item/#/", "/*/#/"]),
        "a date": ("/on/2031-05-02", ["/on/#", "/*/#"]),
        "a word and a number": ("/t?do=edit&n=4", ["/t?do=edit&n=*", "/t?do=*&n=*", "**?do=edit&n=*", "**?do=*&n=*"]),
    },
)
def test_forms_go_from_narrow_to_wide(target, expected):
    assert list(map(str, forms_of(target))) == expected


@cases(
    ("target", "expected"),
    {
        "two parameters": ("/s?a=1&b=2", "/s?*&*"),
        "one parameter": ("/s?a=1", "None"),
        "a deep path": ("/s/red/xl/", "/s/*/*/"),
        "a top page": ("/s/", "None"),
    },
)
def test_the_widest_form(target, expected):
    assert str(widest_form(target)) == expected


PIECES = st.sampled_from(["a", "b.php", "7", "2031", "x+y", "(c)", "%C3%A9", "a-1", "$"])


@given(st.lists(PIECES, min_size=1, max_size=4), st.lists(st.tuples(PIECES, PIECES), max_size=3))
def test_each_forms_pattern_matches_its_url(segments, pairs):
    target = "/" + "/".join(segments) + ("?" if pairs else "") + "&".join(map("=".join, pairs))
    for form in all_forms(target):
        assert re.search(form.pattern(), target), form


@cases(
    ("target", "expected"),
    {
        "ISO": ("/c/2031-05-02", date(2031, 5, 2)),
        "folders": ("/2031/5/", date(2031, 5, 1)),
        "packed": ("/c?d=20310502", date(2031, 5, 2)),
        "day first": ("/c?d=02.05.2031", date(2031, 5, 2)),
        "two parameters": ("/c?monat=5&jahr=2031", date(2031, 5, 1)),
        "seconds": ("/c?t=1935446400", date(2031, 5, 2)),
        "milliseconds": ("/c?t=1935446400000", date(2031, 5, 2)),
        "a month by name, known only by its year": ("/c?d=02-Mai-2031", date(2031, 6, 1)),
        "a day too many": ("/2031/02/31", date(2031, 3, 3)),
        "an id": ("/item/120315", None),
        "a year in a slug": ("/best-of-2031", None),
    },
)
def test_dates(target, expected):
    assert date_in(target) == expected


@cases(
    ("link", "expected"),
    {
        "another value": ("/s?a=2", True),
        "one more filter": ("/s?a=1&b=2", True),
        "another kind of page": ("/s?product=2", False),
        "another path": ("/t?a=1", False),
    },
)
def test_variants(link, expected):
    assert is_variant(link, "/s?a=1") is expected


@cases(
    ("target", "expected"),
    {
        "well known": ("/a?CFID=1&x=2&cftoken=3&osCsid=4", "/a?x=2"),
        "in the path": ("/(X(1)S(abc123))/a.aspx?AspxAutoDetectCookieSupport=1", "/a.aspx"),
        "brackets in a name": ("/wiki/(S)/(Band)/", "/wiki/(S)/(Band)/"),
        "learned": ("/a?v=0123abcd", "/a"),
        "the same name at other work": ("/a?v=2", "/a?v=2"),
    },
)
def test_ids_are_removed(target, expected):
    assert without_ids(target, [VolatileId("v", ".{6,10}")]) == expected


def test_a_family_is_the_narrowest_form_with_enough_urls():
    counted = Census([])
    for number in range(ENOUGH - 1):
        counted.meet(f"/t?do=edit&n={number}")
    assert counted.family_of("/t?do=edit&n=1") is None
    counted.meet("/t?do=view&n=1")
    assert str(counted.family_of("/t?do=edit&n=1").form) == "/t?do=*&n=*"
    counted.meet("/t?do=edit&n=99")
    assert str(counted.family_of("/t?do=edit&n=1").form) == "/t?do=edit&n=*"


def test_rare_forms_do_not_crowd_out_a_common_one(monkeypatch):
    monkeypatch.setattr(census, "MAX_COUNTED", 50)
    counted = Census([])
    for number in range(100):
        counted.meet(f"/common/{number}")
        counted.meet(f"/rare{number}/a{number}/b{number}")
    assert counted.family_of("/common/1").known == 100


@given(st.sets(st.integers(0, 99)))
def test_an_id_set_is_a_set(ids):
    held = IdSet(ids)
    assert {number for number in range(120) if number in held} == ids
