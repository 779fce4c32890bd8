"""The URL that is listed is the one that works: by its escapes, and by its host."""

import pytest
from sites import Answer, canonical, hreflang, html, moved, pages, plain
from tools import cases, cli, findings, left_out, listed, rows, urls_in

import crawler

LOWER = "/%d7%aa/"
UPPER = "/%D7%AA/"
TEA = html("child", head=canonical(LOWER), text="Tea")


@cases(
    ("link", "normalised"),
    {
        "a redirect to it": ("/ת/", moved(LOWER)),
        "a 404 beside the link": (LOWER, Answer(status=404)),
        "a 404 beside a redirect": ("/old", Answer(status=404)),
    },
)
def test_the_spelling_that_works_is_listed_and_asked_for_next_time(serve, link, normalised):
    site = serve({"/": html(link), "/old": moved(LOWER), UPPER: normalised, LOWER: TEA, **pages(f"{LOWER}child")})
    for _night in range(2):
        site.log.clear()
        assert listed(site) == {"/", LOWER, f"{LOWER}child"}
    assert [path for path in site.paths() if UPPER in path] == []
    assert (rows(site)[LOWER]["inbound"], findings(site).keys() - {"link-to-redirect"}) == (1, set())


def test_the_normalised_spelling_is_listed_where_it_works(serve):
    site = serve({"/": html(LOWER, "/%7eann", "/%D7%94"), **pages(LOWER, UPPER, "/~ann", "/%7eann")})
    assert listed(site) == {"/", UPPER, "/~ann"}
    assert len(site.paths()) == 4


def test_a_link_that_comes_after_the_404_still_counts(serve):
    site = serve({"/": html(UPPER, "/a"), "/a": html("/b"), "/b": html(LOWER), LOWER: html()})
    assert listed(site) == {"/", "/a", "/b", LOWER}


def test_a_site_that_changes_its_mind_is_followed(serve):
    site = serve({"/": html(LOWER), LOWER: html()})
    listed(site)
    site.answers |= {LOWER: Answer(status=404), UPPER: html()}
    assert listed(site) == {"/", UPPER}


def test_alternates_changes_and_parts_have_it_too(serve):
    group = hreflang(en="/", he=LOWER)
    site = serve({"/": html("/%D7%AB", head=group), LOWER: html(head=group), **pages("/%D7%AB")})
    listed(site, urls_per_file=1)
    assert list(urls_in(origin=site.origin)) == ["/", "/%D7%AB", LOWER]
    assert [link.get("href") for link in urls_in()[site.url].iter("{*}link")] == [site.url, site.origin + LOWER]
    assert site.origin + LOWER in cli("changes").stdout


def test_a_start_url_a_source_and_an_audit_keep_theirs(serve):
    site = serve({"/": html(), LOWER: html(), "/%d7%94": html()})
    site.answers["/sitemap.xml"] = plain(f"{site.url}\n{site.origin}/%d7%94")
    assert listed(site, LOWER, from_sitemap=site.url + "sitemap.xml") == {"/", LOWER, "/%d7%94"}
    cli("audit", site.url)


BARE = "http://site.test"
WWW = "http://www.site.test"


def twins(serve, **changes):
    answers = {host + path: html("/a", head=canonical(WWW + path)) for host in (BARE, WWW) for path in ("/", "/a")}
    return serve(answers | changes)


def crawl_the_apex(proxy):
    crawler.crawl(BARE, proxy=proxy.origin, retries=0)
    return list(urls_in())


def test_the_twin_that_the_start_page_names_is_the_site_and_stays_so_through_an_outage(serve):
    proxy = twins(serve)
    assert crawl_the_apex(proxy) == crawl_the_apex(proxy) == [f"{WWW}/", f"{WWW}/a"]
    proxy.answers[f"{WWW}/"] = Answer(status=503)
    with pytest.raises(crawler.CrawlFailed, match=r"www\.site\.test"):
        crawl_the_apex(proxy)


@cases(
    "twin",
    {
        "redirects back": moved(f"{BARE}/"),
        "is not there": Answer(status=404),
        "is down": Answer(wire=[]),
        "names the first in turn": html(head=canonical(f"{BARE}/")),
    },
)
def test_but_not_one_that(serve, twin):
    assert crawl_the_apex(twins(serve, **{f"{WWW}/": twin})) == [f"{BARE}/", f"{BARE}/a"]


def test_a_page_with_and_without_its_html_ending_is_one(serve):
    site = serve({"/": html("/a", "/a.html", "/b", "/b.html"), "/a": html(text="A"), "/a.html": html(text="A")})
    site.answers |= pages("/b", "/b.html")
    listed(site)
    assert left_out(site) == {"/a.html": "duplicate"}


def test_forbidden_images_and_pixels_are_left_out(serve):
    images = """<img src=/rose.jpg><img src=/media/fern.jpg><img src=https://cdn.test/media/moss.jpg>
        <img src=/count.gif width=1 height=1><img src=/blank.gif data-src=/lazy.jpg width=1 height=1>"""
    site = serve({"/": html(text=images), "/robots.txt": plain("User-agent: *\nDisallow: /media/")})
    listed(site, images=True)
    found = [image.findtext("{*}loc").removeprefix(site.origin) for image in urls_in()[site.url].iter("{*}image")]
    assert found == ["/rose.jpg", "https://cdn.test/media/moss.jpg", "/lazy.jpg"]
