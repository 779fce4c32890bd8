from tools import cases

from crawler.parse.directives import Directive, refresh_target, robots_directives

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
