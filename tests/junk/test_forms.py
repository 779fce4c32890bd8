"""What a URL says by its spelling, and the sets that hold ids and hashes."""

import re
from datetime import date

from hypothesis import given
from hypothesis import strategies as st
from tools import cases

from crawler.junk.steps import step_to
from crawler.sets import HashSet, IdSet
from crawler.urls.forms import Shapes
from crawler.urls.parameters import VolatileId, is_variant, page_key, without_ids
from crawler.urls.shapes import date_in


def shapes_of(paths):
    shapes = Shapes()
    for path in paths:
        shapes.add(path)
    return shapes


@cases(
    ("target", "expected"),
    {
        "two common segments": ("/shop/hats/red/x", "/shop/hats/*/*"),
        "a rare one": ("/shop/socks/", "/shop/*/"),
        "in another place": ("/hats/shop", "/*/*"),
        "a file ending": ("/shop/a.html?b=c.d", "/shop/*.html"),
        "a number": ("/v2/a", "/*/*"),
    },
)
def test_a_shape_keeps_the_first_two_common_segments(target, expected):
    known = [f"{folder}{number}" for folder in ("/shop/hats/red/", "/v2/") for number in range(20)]
    assert shapes_of([*known, "/shop/socks/"]).of(target) == expected


PIECES = st.sampled_from(["a", "b.php", "7", "2031", "x+y", "(c)", "%C3%A9", "a-1", "$", "f%5B0%5D", "g[]"])
URLS = st.builds(
    lambda segments, pairs: "/" + "/".join(segments) + "?" * bool(pairs) + "&".join(map("=".join, pairs)),
    st.lists(PIECES, min_size=1, max_size=3),
    st.lists(st.tuples(PIECES.filter(lambda name: name[0].isalnum()), PIECES), max_size=3),
)


@given(URLS, URLS, st.booleans())
def test_the_pattern_of_a_step_matches_its_target(target, source, is_ordinary):
    step = step_to(target, source, shapes_of([target] * 20), is_from_ordinary_page=is_ordinary)
    assert re.search(step.form.pattern(), "http://site" + target)


def test_parameters_in_another_order_or_given_twice_make_one_key():
    assert page_key("/s?b=2&a=1&b=2") == page_key("/s?a=1&b=2") != page_key("/s?a=1&b=3")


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


@given(st.sets(st.integers(0, 99)))
def test_an_id_set_is_a_set(ids):
    held = IdSet(ids)
    assert {number for number in range(120) if number in held} == ids


HASHES = st.builds(lambda high, low: high << 16 | low, *[st.sampled_from([0, 1, 0xD800, 0xFFFF])] * 2)


@given(st.lists(HASHES), HASHES)
def test_a_hash_set_is_a_set(hashes, other):
    held = HashSet()
    assert held.add_new(hashes) == bool(hashes)
    assert all(value in held for value in hashes)
    assert held.add_new([other]) == (other not in hashes)
