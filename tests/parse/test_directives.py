from tools import SITE, cases, parsed

NOINDEX, NOFOLLOW, BOTH, NEITHER = (True, False), (False, True), (True, True), (False, False)


def with_header(value):
    return parsed("<a href=/a>", headers=[("X-Robots-Tag", value)], now=1)


@cases(
    ("value", "expected"),
    {
        "none": ("NONE", BOTH),
        "spaces for commas": ("noindex nofollow", BOTH),
        "none as a value": ("max-image-preview: none, nofollow", NOFOLLOW),
        "a word after a value": ("max-image-preview:large noindex", NOINDEX),
        "another robot": ("otherbot: noindex, nofollow", NEITHER),
        "Googlebot": ("otherbot: nofollow, googlebot: noindex", NOINDEX),
        "a date with colons": ("unavailable_after: Friday, 25 Jun 2100 15:00:00 PST, noindex", NOINDEX),
    },
)
def test_robots_directives(value, expected):
    page = with_header(value)
    assert (bool(page.facts.noindex), bool(page.links.nofollow)) == expected


@cases(
    ("content", "expected"),
    {
        "the usual form": ("0;url=/a", "/a"),
        "quotes and spaces": ("5 ; URL = '/a b'x", "/a%20b"),
        "a comma": ("0.5,/a", "/a"),
        "too late": ("6;url=/a", None),
        "a reload": (" 300", None),
        "nonsense": ("soon", None),
    },
)
def test_refresh(content, expected):
    assert parsed("", headers=[("Refresh", content)]).header_refresh == (expected and SITE + expected)


@cases(
    ("value", "expected"),
    {
        "a day lasts to its end": ("unavailable_after: 2020-01-31", "2020-01-31T23:59:59Z"),
        "ISO 8601": ("noarchive, UNAVAILABLE_AFTER:2020-01-31T10:00:00+01:00, nofollow", "2020-01-31T09:00:00Z"),
        "RFC 822": ("unavailable_after: Fri, 25 Jun 2010 15:00:00 PST", "2010-06-25T23:00:00Z"),
        "RFC 850": ("unavailable_after: Friday, 25-Jun-10 15:00:00 GMT", "2010-06-25T15:00:00Z"),
        "in words": ("unavailable_after: Friday, June 25, 2010", "2010-06-25T23:59:59Z"),
        "among words": ("index unavailable_after: 2020-01-31 nofollow", "2020-01-31T23:59:59Z"),
        "for Googlebot": ("googlebot: unavailable_after: 25 Jun 2010 15:00:00 EST", "2010-06-25T20:00:00Z"),
        "for another robot": ("otherbot: unavailable_after: 25 Jun 2010 15:00:00 EST", None),
        "no date": ("unavailable_after: never, nofollow", None),
        "either of two days": ("unavailable_after: 01/02/2010", None),
    },
)
def test_unavailable_after(value, expected):
    assert with_header(value).facts.unavailable_after == expected
