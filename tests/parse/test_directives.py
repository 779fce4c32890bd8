from tools import cases

from crawler.parse.headers import Directive, refresh_target, robots_directives, unavailable_after

BOTH = Directive.NOINDEX | Directive.NOFOLLOW


@cases(
    ("value", "expected"),
    {
        "none": ("NONE", BOTH),
        "spaces for commas": ("noindex nofollow", BOTH),
        "none as a value": ("max-image-preview: none, nofollow", Directive.NOFOLLOW),
        "a word after a value": ("max-image-preview:large noindex", Directive.NOINDEX),
        "another robot": ("otherbot: noindex, nofollow", Directive(0)),
        "Googlebot": ("otherbot: nofollow, googlebot: noindex", Directive.NOINDEX),
        "a date with colons": ("unavailable_after: Friday, 25 Jun 2100 15:00:00 PST, noindex", Directive.NOINDEX),
    },
)
def test_robots_directives(value, expected):
    assert robots_directives(value, "sitemap-crawl") == expected


@cases(
    ("content", "expected"),
    {
        "the usual form": ("0;url=/a", "/a"),
        "quotes and spaces": ("5 ; URL = '/a b'x", "/a b"),
        "a comma": ("0.5,/a", "/a"),
        "too late": ("6;url=/a", None),
        "a reload": (" 300", None),
        "nonsense": ("soon", None),
    },
)
def test_refresh(content, expected):
    assert refresh_target(content) == expected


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
    assert unavailable_after(value, "sitemap-crawl") == expected
