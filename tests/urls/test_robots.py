from tools import cases

from crawler.urls.robots import Robots, product_token, rules_for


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
