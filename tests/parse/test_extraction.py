import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawler.dates import normalise_date
from crawler.net.robots import Robots, product_token, rules_for
from crawler.parse import directives
from crawler.parse.charset import to_utf8
from crawler.parse.extract import Reading, extract
from crawler.parse.markup import read_markup
from crawler.urls.scope import Scope

READING = Reading(Scope("http://example.com"), "sitemap-crawl")


def facts_of(body, content_type="text/html", robots=(), links=()):
    html, encoding = to_utf8(body.encode() if isinstance(body, str) else body, content_type)
    return extract(
        "http://example.com/d/p", read_markup(html), encoding, list(robots), list(links), READING, time.time()
    )


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("", []),
        ("<!-- <a href=/no> -->", []),
        ("<base target=x><base href=/b/><base href=/c/><a href=x>", ["/b/x"]),
        (
            "<area href=1><iframe src=2></iframe><link rel='Prev' href=3><link rel=icon href=4>",
            ["/d/1", "/d/2", "/d/3"],
        ),
        ("<frameset><frame src=/f></frameset>", ["/f"]),
        ("<template><a href=/no></a></template><textarea><a href=/no></textarea><a href=/a>", ["/a"]),
        ("<p><template shadowrootmode=open><a href=/a></a></template>", ["/a"]),
        ("<body><template><template></template><div><a href=/no></a></template><a href=/a>", ["/a"]),
        ('<html xmlns="http://www.w3.org/1999/xhtml"><head><title/><script src="a"/></head><a href="/a"/>', ["/a"]),
        ("<html><body></body></html><a href=/late>", ["/late"]),
        ("<a href='/a?x=1&copy=2'>", ["/a?x=1&copy=2"]),
        pytest.param("<font><b>" * 2000 + "<a href=/deep>", ["/deep"], id="deep"),
        pytest.param(f"<p>{'x' * 11_000_000}</p><a href=/far>", ["/far"], id="long"),
    ],
)
def test_links(body, expected):
    assert facts_of(body).links == expected


@pytest.mark.parametrize(
    ("body", "content_type", "expected"),
    [
        ("<a href=/é>".encode(), "text/html", "/%C3%A9"),
        ("<a href=/€>".encode("cp1252"), "text/html", "/%E2%82%AC"),
        ("<a href=/€>".encode("cp1252"), "text/html; charset=ISO-8859-1", "/%E2%82%AC"),
        ("<a href=/é>".encode("utf-8-sig"), "text/html; charset=koi8-r", "/%C3%A9"),
        ("<a href=/é>".encode("utf-16"), "text/html", "/%C3%A9"),
        ("<meta charset=utf-16><a href=/é>".encode(), "text/html", "/%C3%A9"),
        ("<!-- <meta charset=gbk> --><meta charset=koi8-r><a href=/я?я>".encode("koi8-r"), "text/html", "/%D1%8F?%D1"),
        ('<?xml version="1.0" encoding="iso-8859-2"?><a href="/ł">'.encode("iso-8859-2"), "text/html", "/%C5%82"),
        (b"\x81 <a href=/" + "①".encode("cp932") + b">", 'text/html; charset="Shift_JIS"', "/%E2%91%A0"),
    ],
)
def test_encodings(body, content_type, expected):
    assert facts_of(body, content_type).links == [expected]


TAGS = "<a href=|<base href=|<link rel=canonical href=|<img src=|<meta charset=|<main>|<p role=main>|<title>|>|\0|/é?é"
TAGS += "|<meta http-equiv=refresh content=|<script type=application/ld+json>|</html>|<template>|&#0;|&#xD800;|<nav>"


@given(
    st.lists(st.binary(max_size=12) | st.sampled_from([tag.encode() for tag in TAGS.split("|")])).map(b"".join),
    st.sampled_from(["", "charset=utf-16", "charset=iso-2022-jp", "charset=big5"]),
    st.text(st.characters(max_codepoint=255), max_size=30),
)
def test_any_bytes_can_be_read(body, content_type, header):
    facts = facts_of(body, content_type, [header], [header])
    assert all(path.startswith("/") and path.isascii() for path in facts.links)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("NONE", {"noindex", "nofollow"}),
        ("noindex nofollow", {"noindex", "nofollow"}),
        ("max-image-preview: none, nofollow", {"nofollow"}),
        ("max-image-preview:large noindex", {"noindex"}),
        ("otherbot: noindex, nofollow", set()),
        ("otherbot: nofollow, googlebot: noindex", {"noindex"}),
        ("unavailable_after: Friday, 25 Jun 2100 15:00:00 PST, noindex", {"noindex"}),
    ],
)
def test_robots_directives(value, expected):
    assert directives.robots_directives(value, "sitemap-crawl") == expected


def test_nofollow_links_are_kept_apart():
    facts = facts_of("<a href=/a></a><a rel='UGC NOFOLLOW' href=/b></a>")
    assert (facts.links, facts.nofollow) == (["/a"], ["/b"])
    facts = facts_of("<a href=/a></a>", robots=["nofollow"])
    assert (facts.links, facts.nofollow) == ([], ["/a"])


def test_a_canonical_counts_in_the_body_only_for_next_js():
    body = "<body><p>x<link rel=canonical href=/c>"
    assert facts_of(body).canonical is None
    assert facts_of(body + "<script src=/_next/a.js></script>").canonical == "/c"


def test_link_headers():
    facts = facts_of(
        "",
        links=['</s.css>; rel=preload; title="a, <b>", </c;v=1,2>; rel="canonical", </fr>; rel=alternate; hreflang=fr'],
    )
    assert (facts.canonical, facts.alternates) == ("/c;v=1,2", [("fr", "/fr")])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("0;url=/a", "/a"),
        ("5 ; URL = '/a b'x", "/a b"),
        ("0.5,/a", "/a"),
        ("6;url=/a", None),
        (" 300", None),
        ("soon", None),
    ],
)
def test_refresh(content, expected):
    assert directives.refresh_target(content) == expected


def test_retry_after_is_read_against_the_servers_clock():
    assert directives.retry_after("Wed, 01 Jan 2020 00:02:00 GMT", "Wed, 01 Jan 2020 00:00:00 GMT", time.time()) == 120
    assert [directives.retry_after(value, None, 0) for value in ("1.5", "-1", "later", None)] == [1.5, None, None, None]


def test_the_fingerprint_follows_the_main_text_alone():
    def fingerprint(text, noise):
        chrome = f"<nav>{noise}</nav><div role=banner>{noise}</div><script>{noise}</script><!--{noise}-->"
        return facts_of(f"<title>{noise}</title>{chrome}<p id={noise}>{text}</p><footer>{noise}</footer>").fingerprint

    assert fingerprint("some words", 1) == fingerprint("some\n  words", 2) != fingerprint("other words", 1)


@pytest.mark.parametrize(
    "start", ["<header><div></header><p>", "<title>t</title><article>", "<main hidden>menu</main><main>"]
)
def test_the_fingerprint_finds_the_text_in_untidy_markup(start):
    assert facts_of(start + "old").fingerprint != facts_of(start + "new").fingerprint


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2020-01-31T23:30:00.5-02:00", "2020-02-01T01:30:00Z"),
        ("2020-01-31 09:05", "2020-01-31T09:05:00Z"),
        ("Sunday, 06-Nov-94 08:49:37 GMT", "1994-11-06T08:49:37Z"),
        ("Sun Nov  6 08:49:37 1994", "1994-11-06T08:49:37Z"),
        ("05 October 2011 14:48 UTC", "2011-10-05T14:48:00Z"),
        ("Wed Oct 05 2011 16:48:00 GMT+0200 (CEST)", "2011-10-05T14:48:00Z"),
        ("1/31/2020 12:05 AM", "2020-01-31T00:05:00Z"),
        *[
            (text, "2020-01-31")
            for text in ("2020/1/31", "31.01.2020", "31/01/2020", "Jan 31st, 2020", "31-Jan-20", "20200131")
        ],
    ],
)
def test_dates(text, expected):
    assert normalise_date(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "01/02/2020",
        "20/01/31",
        "20.01.31",
        "2020-01-31 10.30",
        "2020-02-30",
        "2020",
        "43861",
        "soon",
        "1 May 2020 9:00 XYZ",
    ],
)
def test_doubtful_dates_are_refused(text):
    with pytest.raises(ValueError, match="YYYY-MM-DD"):
        normalise_date(text)


def test_robots_groups_are_picked_by_whole_token_and_merged():
    text = "\ufeffUser-agent: site\rDisallow: /\rUser-agent: *\rDisallow: /all\r"
    assert not Robots(rules_for(text.encode(), "sitemap-crawl")).allows("/all")
    text += (
        "user-agent: Sitemap-Crawl/2\nUser-agent: b\nDisallow: /a # no\nAllow: /a/ok\nUser-agent: sitemap-crawl\n"
        "Disallow: /*.é$"
    )
    robots = Robots(rules_for(text.encode(), "sitemap-crawl"))
    assert [robots.allows(path) for path in ("/", "/a/ok", "/a/x", "/x.%C3%A9", "/x.%C3%A9?1")] == [
        True,
        True,
        False,
        False,
        True,
    ]
    assert robots.rule_against("/a/x") == "Disallow: /a"


def test_product_tokens():
    agents = (None, "MyBot/1.0 (+https://example.com)", "Mozilla/5.0 (compatible; Other-Bot/2)")
    assert list(map(product_token, agents)) == ["sitemap-crawl", "mybot", "other-bot"]
