import re

from hypothesis import given
from hypothesis import strategies as st
from tools import cases

from crawler.urls.robots import Robots, Wildcards, product_token, rules_for


def robots(text, encoding="utf-8"):
    return Robots(rules_for(text.encode(encoding), "sitemap-crawl"))


def test_groups_are_picked_by_whole_token_and_merged():
    text = "User-agent: site\rDisallow: /\rUser-agent: *\rDisallow: /all\r"
    assert not robots(text).allows("/all")
    text += "user-agent: Sitemap-Crawl/2\nUser-agent: b\nDisallow: /a # no\nAllow: /a/ok\n"
    text += "User-agent: sitemap-crawl\nDisallow: /*.é$"
    paths = ["/", "/a/ok", "/a/x", "/x.%C3%A9", "/x.%C3%A9?1"]
    assert list(filter(robots(text).allows, paths)) == ["/", "/a/ok", "/x.%C3%A9?1"]
    assert robots(text).rule_against("/a/x") == "Disallow: /a"


@cases("encoding", {"UTF-8": "utf-8-sig", "UTF-16": "utf-16"})
def test_a_byte_order_mark_hides_no_rule(encoding):
    assert not robots("User-agent: *\nDisallow: /é", encoding).allows("/%C3%A9")


@cases(
    ("user_agent", "expected"),
    {
        "ours": (None, "sitemap-crawl"),
        "a robot": ("MyBot/1.0 (+https://example.com)", "mybot"),
        "a robot as a browser": ("Mozilla/5.0 (compatible; Other-Bot/2)", "other-bot"),
    },
)
def test_product_tokens(user_agent, expected):
    assert product_token(user_agent) == expected


@cases(
    ("rules", "allowed", "forbidden"),
    {
        "a question mark is not its escape": ("Disallow: /*?", "/why%3F", "/why?now"),
        "nor the reverse": ("Disallow: /*%3f", "/why?now", "/why%3F"),
        "an ampersand": ("Disallow: /*&", "/r%26d", "/?a&b"),
        "a plus": ("Disallow: /c+", "/c%2B", "/c++"),
        "an equals sign": ("Disallow: /*=", "/a%3Db", "/?a=b"),
        "a length is as written": ("Disallow: /*?*\nAllow: /blog", "/blog?page=2", "/shop?page=2"),
        "also for Allow": ("Disallow: /search\nAllow: /*?p=", "/shop?p=2", "/search?p=2"),
        "but a letter counts by its escapes": ("Disallow: /é\nAllow: /*long", "/long", "/%C3%A9long"),
        "Allow wins a tie": ("Allow: /a*\nDisallow: /ab\nDisallow: /b", "/ab", "/b"),
        "an escaped letter": ("Disallow: /%7eann", "/ann", "/~ann"),
        "a space": ("Disallow: /a b", "/a", "/a%20b"),
        "an apostrophe in a query": ("Disallow: /?q='", "/?q=", "/?q=%27"),
        "an escaped star": ("Disallow: /a%2Ab", "/axb", "/a*b"),
        "a dollar sign within": ("Disallow: /a$b", "/a", "/a$b"),
        "the end": ("Disallow: /a$", "/a$", "/a"),
        "an index file opens its folder": ("Disallow: /\nAllow: /a/index.html", "/a/", "/a/b"),
        "no leading slash": ("Disallow: a\nDisallow:\nDisallow: *b", "/a", "/b"),
    },
)
def test_rules_match_as_googles_do(rules, allowed, forbidden):
    found = robots(f"User-agent: *\n{rules}")
    assert found.allows(allowed)
    assert not found.allows(forbidden)


def test_crawl_delay_ends_a_group_and_must_be_a_number():
    found = robots("User-agent: *\nCrawl-delay: 2.5\nCrawl-delay: inf\nCrawl-delay: soon\nUser-agent: b\nDisallow: /")
    assert (found.delay, found.allows("/")) == (2.5, True)


def test_a_file_that_is_full_of_rules_is_read_whole():
    padded = f"Disallow: /a{' ' * 19_000}b\n" * 5
    found = robots("User-agent: *\n" + padded + "".join(f"Disallow: /*x{n}y*z\n" for n in range(16_000)))
    assert found.rule_against("/a/x15999y/z") == "Disallow: /*x15999y*z"
    assert found.allows("/a/x16000y/z")


PATTERNS = st.builds("".join, st.tuples(st.text("/ab*", min_size=1, max_size=9), st.sampled_from(["", "$"])))


@given(st.lists(PATTERNS, max_size=8), st.text("/ab", min_size=1, max_size=12))
def test_wildcards_agree_with_regular_expressions(patterns, path):
    matching = [place for place, pattern in enumerate(patterns) if re.match(pattern.replace("*", ".*"), path)]
    assert Wildcards(patterns).last_match(path) == max(matching, default=None)


def test_many_stars_do_not_make_a_match_slow():
    assert robots(f"User-agent: *\nDisallow: /{'*a' * 500}*b$").allows(f"/b{'a' * 2000}")
