"""What is listed, with which priority and date."""

import random
from collections import deque
from email.utils import formatdate

import pytest
from sites import NOINDEX, Answer, canonical, hreflang, html, hub, moved, pages, plain, web
from tools import cli, left_out, listed, rows, seeds, urls_in, values

import crawler


def test_each_page_is_fetched_once_on_kept_connections(serve):
    other = serve(pages("/"))
    site = serve(web(60) | {"/59": html(other.url, "/", "/1#x", "/1?utm_source=a")})
    assert listed(site, workers=3) == set(web(60))
    assert sorted(site.paths()) == sorted(web(60))
    assert len({request.port for request in site.log}) <= 3
    assert other.log == []


def test_urls_reach_the_server_as_they_are_listed(serve):
    site = serve(hub(pages("/a%20b/100%25", "/x//y", "/q?a=%2F&b", "/it's")) | pages("//a:b/c"))
    site.answers["/it's"] = html(site.origin + "//a:b/c")
    assert listed(site) == set(site.answers)


@seeds(12, quick=3)
def test_depth_is_the_shortest_path_whatever_answers_first(serve, seed):
    dice = random.Random(seed)
    paths = ["/", *(f"/{n}" for n in range(1, 60))]
    links = {path: dice.sample(paths, 3 if path == "/" else dice.randint(1, 3)) for path in paths}
    redirects = {path: dice.choice(paths) for path in dice.sample(paths[1:], 8)}
    answers = {path: html(*links[path], wait=dice.choice([0, 0, 0, 0.06])) for path in paths}
    site = serve(answers | {path: moved(target) for path, target in redirects.items()})
    limit, depths, line = dice.randint(4, 7), {}, deque([("/", 1)])
    while line:
        path, depth = line.popleft()
        if path not in depths and depth <= limit:
            depths[path] = depth
            if path in redirects:
                line.appendleft((redirects[path], depth))
            else:
                line.extend((link, depth + 1) for link in links[path])
    assert listed(site, depth=limit) == depths.keys() - redirects.keys()
    assert {path: row["depth"] for path, row in rows(site).items() if row["reason"] != "depth"} == depths
    assert sorted(site.paths()) == sorted(depths)


def test_priority_counts_distinct_other_pages_through_aliases(serve):
    site = serve(
        {
            "/": html("/a", "/b", "/a?v=2", "/old", "/top"),
            "/a": html("/top", "/top", "/a", "/b"),
            "/a?v=2": html("/top", "/a", head=canonical("/a")),
            "/b": html("/old", "/a?v=2", "/once"),
            "/old": moved("/top"),
            **pages("/top", "/once"),
        }
    )
    listed(site)
    assert {path: row["inbound"] for path, row in rows(site).items() if row["listed"]} == {
        "/": 0,
        "/a": 2,
        "/b": 2,
        "/top": 3,
        "/once": 1,
    }
    assert values("priority", site) == {"/": "1.0", "/a": "0.8", "/b": "0.8", "/top": "1.0", "/once": "0.6"}


def test_every_omission_has_its_reason(serve):
    answers = {
        "/redirect": moved("/"),
        "/canonical": html(head=canonical("https://example.com/")),
        "/noindex": html("/depth", headers={"X-Robots-Tag": ["otherbot: all", "noindex"]}),
        "/not-html": plain("%PDF-", "application/pdf"),
        "/too-large": html(text="x" * 20_000),
        "/blocked": Answer(status=403, headers={"cf-mitigated": "challenge"}),
        "/http-error": html("/never-met", status=404),
        "/network-error": Answer(wire=[]),
        **pages("/robots", "/excluded"),
    }
    site = serve(answers | {"/robots.txt": plain("User-agent: *\nDisallow: /robots$")})
    site.answers["/"] = html(
        *answers, "/t/t/t/t", "/cdn-cgi/x", "/?add-to-cart=1", text="<a rel=nofollow href=/nofollow></a>"
    )
    assert listed(site, depth=2, exclude="excluded", retries=0, max_page_size=0.01) == {"/"}
    unfetched = {"/t/t/t/t": "trap", "/cdn-cgi/x": "excluded", "/?add-to-cart=1": "excluded"}
    unfetched |= {path: path[1:] for path in ("/robots", "/excluded", "/depth", "/nofollow")}
    assert left_out(site) == {path: path[1:] for path in answers} | unfetched
    assert not unfetched.keys() & set(site.paths())
    flags = {"follow_nofollow": True, "ignore_robots": True, "ignore_noindex": True, "documents": True}
    site.answers |= pages("/nofollow", "/depth")
    assert listed(site, retries=0, **flags) == {
        "/",
        "/noindex",
        "/not-html",
        "/too-large",
        "/robots",
        "/excluded",
        "/nofollow",
        "/depth",
    }


def test_the_content_type_decides_and_is_sniffed_if_missing(serve):
    good = {
        "/a.png": html(),
        "/sniffed": html(headers={"Content-Type": None}),
        "/x": plain("<a/>", "Application/XHTML+XML"),
    }
    site = serve(
        hub(good | {"/b.html": plain("<html>"), "/binary": plain(b"\x89PNG", None), "/none": Answer(status=204)})
    )
    assert listed(site) == {"/", *good}


def test_redirects_of_every_kind(serve):
    answers = {f"/{status}": moved(f"to-{status}", status) for status in (301, 302, 303, 307, 308)}
    answers |= {
        "/meta": html(head='<meta http-equiv=refresh content="1;url=/to-meta">'),
        "/header": html(headers={"Refresh": "0; url=/to-header"}),
        "/raw": moved("/to-\xc3\xa9"),
        "/loop": moved("/loop"),
        "/nowhere": moved("http://[/"),
        "/slow": html(head='<meta http-equiv=refresh content="30;url=/x">'),
    }
    site = serve(hub(answers), fallback=html())
    ends = ("301", "302", "303", "307", "308", "meta", "header", "%C3%A9")
    assert listed(site, depth=2) == {"/", "/slow", *(f"/to-{end}" for end in ends)}


def test_canonicals_that_are_broken_erase_no_page(serve):
    ignored = {
        "/back": "/to-back",
        "/dead": "/404",
        "/ping": "/pong",
        "/pong": "/ping",
        "/spin": "/loop",
        "/file": "file:///x",
    }
    honoured = {"/via": "/to-end", "/chained": "/via", "/into-loop": "/ping", "/to-dead": "/dead"}
    answers = {path: html(head=canonical(target)) for path, target in (ignored | honoured).items()}
    answers["/two"] = html(head=canonical("/end"), headers={"Link": "</ping>; rel=canonical"})
    site = serve(
        hub(answers) | {"/to-back": moved("/back"), "/loop": moved("/loop"), "/to-end": moved("/end"), "/end": html()}
    )
    assert listed(site) == {"/", "/two", "/end", *ignored}


def test_an_index_file_folds_into_a_folder_with_the_same_content(serve):
    answers = pages("/other/", "/other/index.htm", "/alone/index.php")
    answers |= {"/same/": html(text="a<script>1</script>"), "/same/index.html": html(text="a<script>2</script>")}
    answers |= dict.fromkeys(["/named/", "/named/index.html"], html(head=canonical("index.html")))
    site = serve(hub(answers))
    listed(site)
    assert left_out(site) == {"/same/index.html": "duplicate", "/named/": "canonical"}


def test_a_cookie_gate_is_passed_and_its_cookie_goes_nowhere_else(serve):
    site = serve(
        {
            "/": html("/gated", "/spin", headers={"Set-Cookie": "lang=de"}),
            "/gated": lambda request: html("/behind") if request.headers["Cookie"] == "in=1" else moved("/door", 302),
            "/door": moved("/gated", 302, Set_Cookie="in=1; Path=/"),
            "/spin": moved("/spin", 302, Set_Cookie="x=1"),
            "/behind": html(),
        }
    )
    for _night in range(2):
        assert listed(site) == {"/", "/gated", "/behind"}
    assert [request.headers["Cookie"] for request in site.asked("/behind")] == [None, None]
    assert len(site.asked("/spin")) <= 6


def test_a_gates_cookie_replaces_the_users_of_the_same_name(serve):
    def gated(request):
        is_let_in = request.headers["Cookie"] == "in=1; own=2"
        return html(text="behind") if is_let_in else moved("/gated", 302, Set_Cookie="in=1")

    assert listed(serve(hub({"/gated": gated})), header="Cookie: in=stale; own=2") == {"/", "/gated"}


def test_include_exclude_and_no_parent(serve):
    site = serve(
        {"/docs": moved("/docs/"), "/docs/": html("a", "list", "old", "/blog"), "/docs/list": html("a2")},
        fallback=html(),
    )
    assert listed(site, "/docs", no_parent=True, include="/a", exclude=["old", "/docs/$"]) == {"/docs/a", "/docs/a2"}
    assert not {"/blog", "/docs/old"} & set(site.paths())


def test_max_pages_is_met_exactly_despite_duplicates(serve):
    site = serve(hub({f"/{n}/{name}": html(text=n) for n in range(60) for name in ("", "index.html")}))
    assert len(listed(site, max_pages=25, workers=1)) == 25
    assert len(site.log) < 70


def test_staging_is_listed_as_production(serve):
    live = "https://example.com/shop"
    site = serve(
        {"/": html(f"{live}/a", head=canonical(live) + NOINDEX), "/a": html(text="<img src=i.png>", head=NOINDEX)}
    )
    with pytest.raises(crawler.CrawlFailed, match=r"--ignore-noindex.*--public-url https://example.com"):
        listed(site)
    assert listed(site, public_url=live, ignore_noindex=True, images=True) == {f"{live}/", f"{live}/a"}
    assert urls_in()[f"{live}/a"].findtext("{*}image/{*}loc") == f"{live}/i.png"


def test_lastmod_is_true_or_absent(serve):
    header = {"Last-Modified": "Mon, 02 Mar 2020 08:00:00 GMT"}
    script = (
        '<script type="application/ld+json">//<![CDATA[\n[{"dateModified": "2022-02-02T02:00:00+01:00"}]//]]></script>'
    )
    answers = {
        "/header": html(headers=header),
        "/declared": html(head=script, headers=header),
        "/ancient": html(head='<meta property="article:modified_time" content="1970-01-01">', headers=header),
        "/now": lambda _: html(headers={"Last-Modified": formatdate(usegmt=True)}),
        "/ahead": html(head='<meta property="article:modified_time" content="2999-01-01">'),
    }
    site = serve(hub(answers))
    listed(site)
    dated = {"/header": "2020-03-02T08:00:00Z", "/declared": "2022-02-02T01:00:00Z", "/ancient": "2020-03-02T08:00:00Z"}
    assert values("lastmod", site) == {"/": None, "/now": None, "/ahead": None} | dated


def test_hreflang_is_verified(serve):
    away = "https://example.org/es"
    head = hreflang(en_gb="/en", tl="/to-tl", de="/404", it="/mute", jp="/en", es=away, **{"x-default": "/en"})
    answers = {"/en": html(head=head), "/to-tl": moved("/tl"), "/mute": html(head=hreflang(it="/mute"))}
    site = serve({"/": html("/en"), "/tl": html(headers={"Link": "</en>; rel=alternate; hreflang=en-GB"}), **answers})
    assert listed(site) == {"/", "/en", "/tl", "/mute"}
    groups = {
        path: {link.get("hreflang"): link.get("href").removeprefix(site.origin) for link in url.iterfind("{*}link")}
        for path, url in urls_in(origin=site.origin).items()
    }
    assert groups["/en"] == {"en-GB": "/en", "x-default": "/en", "tl": "/tl", "es": away}
    assert (groups["/tl"], groups["/mute"]) == ({"en-GB": "/en", "tl": "/tl"}, {})


def test_images_can_be_added_after_the_crawl(serve):
    site = serve(
        {
            "/": html(
                text=(
                    '<img src=a.png><img src=a.png><img src=wait.gif data-src="//cdn.example.com/b c"><img '
                    'src="data:,">'
                )
            )
        }
    )
    listed(site)
    assert urls_in()[site.url].find("{*}image") is None
    cli("finalize", "--images")
    assert [image[0].text for image in urls_in()[site.url].iterfind("{*}image")] == [
        site.url + "a.png",
        "http://cdn.example.com/b%20c",
    ]
    assert site.paths() == ["/"]


def test_an_old_sitemap_keeps_its_orphans(serve):
    site = serve(pages("/", "/orphan"))
    site.answers["/index.xml"] = plain(f"<sitemapindex><sitemap><loc>{site.url}part</loc></sitemap></sitemapindex>")
    site.answers["/part"] = plain(f"{site.url}orphan\n{site.url}gone\nhttps://example.com/\n")
    assert listed(site, from_sitemap=site.url + "index.xml") == {"/", "/orphan"}
    with pytest.raises(ValueError, match="404"):
        listed(site, from_sitemap=site.url + "missing.xml")
    assert listed(site) == {"/"}
