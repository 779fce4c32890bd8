"""From bytes and headers to facts and links."""

import pickle

from hypothesis import given
from hypothesis import strategies as st
from tools import SITE, cases, parsed


@cases(
    ("body", "expected"),
    {
        "an empty page": ("", []),
        "a comment": ("<!-- <a href=/no> -->", []),
        "the first base with an href": ("<base target=x><base href=/b/><base href=/c/><a href=x>", ["/b/x"]),
        "areas, frames and pagination": (
            "<link rel='Prev' href=3><link rel=icon href=4><area href=1><iframe src=2></iframe>",
            ["/d/1", "/d/2", "/d/3"],
        ),
        "a frameset": ("<frameset><frame src=/f></frameset>", ["/f"]),
        "inert elements": ("<template><a href=/no></a></template><textarea><a href=/no></textarea><a href=/a>", ["/a"]),
        "a shadow root": ("<p><template shadowrootmode=open><a href=/a></a></template>", ["/a"]),
        "nested templates": (
            "<body><template><template></template><div><a href=/no></a></template><a href=/a>",
            ["/a"],
        ),
        "XHTML": (
            '<html xmlns="http://www.w3.org/1999/xhtml"><head><title/><script src="a"/></head><a href="/a"/>',
            ["/a"],
        ),
        "after the end": ("<html><body></body></html><a href=/late>", ["/late"]),
        "a parameter like an entity": ("<a href='/a?x=1&copy=2'>", ["/a?x=1&copy=2"]),
        "deep nesting": ("<font><b>" * 2000 + "<a href=/deep>", ["/deep"]),
        "any end tag of a template": (
            "<template></template><TEMPLATE></TEMPLATE><template></template\n><a href=/a>",
            ["/a"],
        ),
        "unclosed landmarks": ("<aside><nav><main><header><footer>" * 3000 + "<a href=/deep>", ["/deep"]),
        "unclosed links": ("<div><a href=/a>" * 3000 + "<a href=/deep>", ["/a", "/deep"]),
        "long text": (f"<p>{'x' * 11_000_000}</p><a href=/far>", ["/far"]),
    },
)
def test_links(body, expected):
    assert list(parsed(body).links.followed) == expected


@cases(
    ("body", "content_type", "expected"),
    {
        "undeclared UTF-8": ("<a href=/é>".encode(), "text/html", "/%C3%A9"),
        "undeclared Windows-1252": ("<a href=/€>".encode("cp1252"), "text/html", "/%E2%82%AC"),
        "Latin-1 as browsers read it": ("<a href=/€>".encode("cp1252"), "text/html; charset=ISO-8859-1", "/%E2%82%AC"),
        "a mark over the header": ("<a href=/é>".encode("utf-8-sig"), "text/html; charset=koi8-r", "/%C3%A9"),
        "UTF-16": ("<a href=/é?é>".encode("utf-16"), "text/html", "/%C3%A9?%C3%A9"),
        "a false claim of UTF-16": ("<meta charset=utf-16><a href=/é>".encode(), "text/html", "/%C3%A9"),
        "a charset in a comment": (
            "<!-- <meta charset=gbk> --><meta charset=koi8-r><a href=/я?я>".encode("koi8-r"),
            "text/html",
            "/%D1%8F?%D1",
        ),
        "a charset in a description": (
            "<meta name=description content='Use charset=gbk'><meta charset=utf-8><a href=/é>".encode(),
            "text/html",
            "/%C3%A9",
        ),
        "an XML declaration": (
            '<?xml version="1.0" encoding="iso-8859-2"?><a href="/ł">'.encode("iso-8859-2"),
            "text/html",
            "/%C5%82",
        ),
        "Shift_JIS with a bad byte": (
            b"\x81 <a href=/" + "①".encode("cp932") + b">",
            'text/html; charset="Shift_JIS"',
            "/%E2%91%A0",
        ),
    },
)
def test_encodings(body, content_type, expected):
    assert list(parsed(body, content_type=content_type).links.followed) == [expected]


TAGS = "<a href=|<base href=|<link rel=canonical href=|<img src=|<meta charset=|<main>|<p role=main>|<title>|>|\0|/é?é"
TAGS += "|<meta http-equiv=refresh content=|<script type=application/ld+json>|</html>|<template>|&#0;|&#xD800;|<nav>"
TAGS += "|<li>|<h2>|<div>|<time datetime=|<p class=updated>|3 days ago|&#xFDD1;|&#xFDD2;|&#xFDD3;"
CHARSETS = ["utf-16", "iso-2022-jp", "big5", "x-user-defined", "iso-2022-kr", "iso-8859-8-i", "x-mac-cyrillic", "none"]


@given(
    st.lists(st.binary(max_size=12) | st.sampled_from([tag.encode() for tag in TAGS.split("|")])).map(b"".join),
    st.sampled_from(CHARSETS),
    st.text(st.characters(max_codepoint=255), max_size=30),
)
def test_any_bytes_can_be_read_and_the_result_pickled(body, charset, header):
    headers = [(name, header) for name in ("X-Robots-Tag", "Link", "Refresh")]
    page = parsed("<a href=?é></a>".encode() + body, content_type=f"text/html; charset={charset}", headers=headers)
    assert all(path.startswith("/") and path.isascii() for path in page.links.followed)
    assert pickle.loads(pickle.dumps(page)) == page


def test_nofollow_links_are_kept_apart():
    links = parsed("<a href=/a></a><a rel='UGC NOFOLLOW' href=/b></a>").links
    assert (links.followed, links.nofollow) == ({"/a": ""}, ["/b"])
    links = parsed("<a href=/a></a>", headers=[("X-Robots-Tag", "nofollow")]).links
    assert (links.followed, links.nofollow) == ({}, ["/a"])


def test_a_canonical_counts_in_the_body_only_for_next_js():
    body = "<body><p>x<link rel=canonical href=/c>"
    assert parsed(body).canonical is None
    assert parsed(body + "<script src=/_next/a.js></script>").canonical == f"{SITE}/c"


@cases(
    ("references", "canonical", "problem"),
    {
        "the page itself": (["https://www.example.com/d/p?utm_source=x"], None, None),
        "two forms of one URL": (["/c?gclid=1", "/c"], f"{SITE}/c", None),
        "two URLs": (["/b", "/c"], None, "it conflicts with another: /b and /c"),
        "one that is no URL": (["x:y", "/c"], f"{SITE}/c", "it is not an http(s) URL: x:y"),
    },
)
def test_canonicals(references, canonical, problem):
    page = parsed("".join(f'<link rel=canonical href="{reference}">' for reference in references))
    assert (page.canonical, page.facts.bad_canonical) == (canonical, problem)


def test_link_headers():
    links = '</s.css>; rel=preload; title="a, <b>", </c;v=1,2>; rel="canonical", </fr>; rel=alternate; hreflang=fr'
    page = parsed("", headers=[("Link", links)])
    assert (page.canonical, page.alternates) == (f"{SITE}/c;v=1,2", [("fr", f"{SITE}/fr")])


def test_the_fingerprint_follows_the_main_text_alone():
    def fingerprint(text, noise):
        chrome = f"<nav>{noise}</nav><div role=banner>{noise}</div><script>{noise}</script><!--{noise}-->"
        return parsed(f"<title>{noise}</title>{chrome}<p id={noise}>{text}</p><footer>{noise}</footer>").fingerprint

    assert fingerprint("some words", 1) == fingerprint("some\n  words", 2) != fingerprint("other words", 1)


@cases(
    "start",
    {
        "a header that never closes": "<header><div></header><p>",
        "no body tag": "<title>t</title><article>",
        "a hidden main": "<main hidden>menu</main><main>",
    },
)
def test_the_fingerprint_finds_the_text_in_untidy_markup(start):
    assert parsed(start + "old").fingerprint != parsed(start + "new").fingerprint


@cases(
    ("before", "is_in_the_head"),
    {
        "its own elements": ("<?xml?><!doctype html><html><head><meta content='a>b'><title><p></title><base>", True),
        "a comment": ("<head><!-- <p> --><!-->", True),
        "a script": ("<head><script>'<div>'</SCRIPT ><script src=a /><style>a>b{}</style>", True),
        "a tracking pixel": ("<head><noscript><img src=/p.gif></noscript>", True),
        "one before the head": ("<html><noscript><iframe src=/gtm></iframe></noscript><head>", True),
        "a template": ("<head><template><template></template><svg></svg></template>", True),
        "a stray end tag": ("<head></div>", True),
        "after the end tag": ("<head></head><script></script>", True),
        "a noscript after the end tag": ("<head></head><noscript></noscript>", False),
        "an icon": ("<head><svg></svg>", False),
        "a field": ("<head><input type=hidden>", False),
        "a custom element": ("<head><cookie-banner></cookie-banner>", False),
        "an object": ("<head><object></object>", False),
        "text": ("<head><title></title>Notice: undefined index", False),
    },
)
def test_the_head_ends_where_a_browser_ends_it(before, is_in_the_head):
    page = parsed(f"{before}<link rel=canonical href=/c><link rel=alternate hreflang=nl href=/nl></head><body>Text")
    assert (bool(page.canonical), bool(page.alternates)) == (is_in_the_head, is_in_the_head)


def test_a_body_that_opens_early_keeps_its_attributes():
    def fingerprint(text):
        return parsed(f"<head><svg></svg></head><body class=home>A<p>{text}", ignore=["body.home p"]).fingerprint

    assert fingerprint("one") == fingerprint("two")


@cases(
    ("attribute", "expected"),
    {name: (f'{name}="x"', None) for name in ("media", "hreflang", "lang", "type")}
    | {"empty": ('media=""', f"{SITE}/c"), "another": ('title="x"', f"{SITE}/c")},
)
def test_a_canonical_for_another_version_is_ignored(attribute, expected):
    assert parsed(f"<link rel=canonical href=/c {attribute}>").canonical == expected
    assert parsed("", headers=[("Link", f"</c>; rel=canonical; {attribute}")]).canonical == expected


@cases(
    ("script", "is_a_redirect"),
    {
        "replace": ("window.location.replace('v2/' + location.search + (location.hash || ''))", True),
        "by way of a variable": ('var to = "\\/d\\/v2\\/"; location.href = to', True),
        "to another URL": ("location = '/elsewhere'", False),
        "on a condition": ("if (!navigator.cookieEnabled) location = 'v2/'", False),
        "in a function": ("button.onclick = () => location.assign('v2/')", False),
        "a comparison": ("location.href == 'v2/'", False),
    },
)
def test_a_noscript_refresh_counts_if_a_script_leads_every_browser_there_too(script, is_a_redirect):
    page = parsed(f'<script>{script}</script><noscript><meta http-equiv=refresh content="0; url=v2/"></noscript>')
    assert page.meta_refresh == (f"{SITE}/d/v2/" if is_a_redirect else None)
