import itertools
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import references
from tools import cases

from crawler.urls.normalise import resolve, split, without_credentials
from crawler.urls.parameters import strip_parameters
from crawler.urls.scope import Scope

BASE = "http://example.com/a/b?q=1"


@cases(
    ("reference", "expected"),
    {
        "relative": ("c", "http://example.com/a/c"),
        "white space and a fragment": (" ../c\n#part", "http://example.com/c"),
        "empty": ("", BASE),
        "an empty query": ("?", "http://example.com/a/b"),
        "backslashes": ("\\x\\y", "http://example.com/x/y"),
        "case, user and port": ("HTTP://ann:pw@EXAMPLE.com:80", "http://example.com/"),
        "an international host": ("//bücher.example/ü", "http://xn--bcher-kva.example/%C3%BC"),
        "escapes": ("/%7ea%2f%c3%a9/50%", "http://example.com/~a%2F%C3%A9/50%25"),
        "an untidy query": ("/X/?b[]=|&a&b=", "http://example.com/X/?b%5B%5D=%7C&a&b="),
        "IPv6": ("http://[::1]:81/x", "http://[::1]:81/x"),
        "mailto": ("mailto:a@example.com", None),
        "a broken host": ("http://[", None),
        "a lone surrogate": ("/\ud800", None),
    },
)
def test_normalising(reference, expected):
    assert resolve(reference, BASE) == expected


def test_a_query_takes_the_pages_encoding():
    assert resolve("/é?é=書", BASE, "cp1252") == "http://example.com/%C3%A9?%E9=%26%2326360%3B"


@given(references)
def test_normalising_is_idempotent_and_legal(reference):
    if url := resolve(reference, BASE):
        assert resolve(url) == url
        origin, target = split(url)
        assert re.fullmatch(r"(?:[\w.~!$&'()*+,;=:@/?-]|%[0-9A-F]{2})*", target, re.ASCII)
        path = Scope(origin).path_of(url)
        assert Scope(origin).path_of(resolve(origin + path)) == path


@given(references | st.from_regex(r"(http://example\.com)?[/a.~_-]{0,8}", fullmatch=True))
def test_shortcuts_agree_with_full_resolution(reference):
    scope, url = Scope("http://example.com"), resolve(reference, BASE)
    path = url and scope.path_of(url)
    assert scope.paths_of([reference], BASE) == ({reference: path} if path else {})


@pytest.mark.parametrize("page", ["/", "/a/b/c?d/e", "/a//b/", "/a/%7e/", "/a;jsessionid=1/b/", "/(S(x))/a/"])
def test_steps_up_agree_with_full_resolution(page):
    scope, base = Scope("http://example.com"), f"http://example.com{page}"
    for parts in itertools.product(["../", "./", "..", "/", "x", ""], repeat=4):
        reference = "".join(parts)
        url = resolve(reference, base)
        path = url and scope.path_of(url)
        assert scope.paths_of([reference], base) == ({reference: path} if path else {})


@cases(
    ("target", "expected"),
    {
        "only Shopify's pr_": ("/a?pr_id=7&pr_rec_id=1&pr_rec_pid=2&pr_ref_pid=3&pr_seq=uniform", "/a?pr_id=7"),
        "tracking": ("/a?utm_medium=x&id=1&fbclid=2&pr_prod_strat=3&_pos=4", "/a?id=1"),
        "sessions": ("/a;JSESSIONID=F00/b?PHPSESSID=1", "/a/b"),
        "a forum's session": ("/a?sid=" + "0f" * 16, "/a"),
        "lookalikes": ("/a?sid=7&print&xutm_a=1", "/a?sid=7&print&xutm_a=1"),
        "an escaped name": ("/a?order%5B%5D=up&x=1", "/a?x=1"),
    },
)
def test_parameters_are_stripped(target, expected):
    assert strip_parameters(target, frozenset({"order[]"})) == expected


@cases(
    ("url", "expected"),
    {
        "a twin": ("https://www.staging.test/a?x=1", "/a"),
        "another port": ("http://staging.test:81/a", None),
        "a subdomain": ("http://cdn.staging.test/a", None),
        "the public root": ("https://example.com/manual", "/"),
        "the public URL's twin": ("http://www.example.com/manual/b", "/b"),
        "beside the public folder": ("https://example.com/manuals", None),
    },
)
def test_twins_and_the_public_url_are_the_site(url, expected):
    assert Scope("http://staging.test", "https://example.com/manual", drop_query=True).path_of(url) == expected


def test_credentials_are_cut_from_any_url_text():
    assert without_credentials("https://ann:p@ss@example.com/a@b") == "https://example.com/a@b"
    assert without_credentials("ann:pw@example.com") == "example.com"


@pytest.mark.parametrize("reference", ["http:", "HTTP:?x", "http: ", "http:x", "http:/é", "//a.test", "é", "_é", "\\é"])
def test_a_reference_is_not_resolved_as_from_another_page(reference):
    scope = Scope("http://example.com")
    for base in (BASE, "http://example.com/a/c", "http://example.com/d/"):
        path = scope.path_of(resolve(reference, base))
        assert scope.paths_of([reference], base) == ({reference: path} if path else {})
