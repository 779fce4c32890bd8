"""The same command, night after night."""

import json
import random
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sites import NOINDEX, Answer, canonical, html, hub, moved, pages, sequence, web
from tools import cli, left_out, listed, seeds, urls_in, values

import crawler
from crawler.api import indexnow
from crawler.config.options import Options
from crawler.events import Observer


@seeds(6, quick=1)
def test_each_night_equals_a_fresh_crawl(serve, spawn, seed):
    dice = random.Random(seed)
    paths = [f"/{n}" for n in range(40)]

    def random_answer():
        links, other = dice.sample(paths, 3), dice.choice(paths)
        heads = [NOINDEX, canonical(other), '<meta name="robots" content="nofollow">', *[""] * 6]
        header = html(*links, headers={"X-Robots-Tag": "noindex"})
        return dice.choice(
            [moved(other), Answer(status=404), header, *(html(*links, head=head, wait=0.01) for head in heads)]
        )

    site = serve({"/": html(*paths[:6])} | {path: random_answer() for path in paths}, etags=True)
    for night in range(6):
        options = {"depth": dice.choice([3, 4, 99]), "exclude": dice.choice(["/1.$", "7$", "nothing"]), "force": True}
        if night == 3:
            site.log.clear()
            process = spawn("crawl", site.url, "-w", 1, "--rate", 30, "--exclude", "/2.$")
            site.await_requests(dice.randint(2, 8))
            process.kill()
            process.wait()
        else:
            site.answers |= {path: random_answer() for path in dice.sample(paths, 10)}
        crawler.crawl(site.url, **options)
        crawler.crawl(site.url, db="fresh.db", output="fresh.xml", fresh=True, **options)
        assert values("priority", site) == values("priority", site, "fresh.xml"), night


def test_an_unchanged_site_costs_no_bodies_and_no_rewrite(serve):
    site = serve(web(30), etags=True)
    stamps = {path: path.stat().st_mtime_ns for path in crawler.crawl(site.url, urls_per_file=10, gzip=True).paths}
    site.log.clear()
    crawler.crawl(site.url, urls_per_file=10, gzip=True)
    assert [request.status for request in site.log[1:]] == [304] * 30
    assert {path: path.stat().st_mtime_ns for path in stamps} == stamps


def test_an_option_that_changes_the_reading_is_not_hidden_by_a_304(serve):
    site = serve(hub(pages("/a?sort=1")) | pages("/a"), etags=True)
    assert listed(site) == {"/", "/a?sort=1"}
    assert listed(site, strip_param="sort") == {"/", "/a"}
    assert listed(site) == {"/", "/a?sort=1"}


def test_lastmod_moves_only_with_the_content(serve):
    def version(text, month=None, declared=""):
        head = declared and f'<meta property="article:modified_time" content="{declared}">'
        return html(
            text=f"<nav>{month}</nav>{text}",
            head=head,
            headers={"Last-Modified": month and f"1 {month} 2021 00:00 GMT"},
        )

    site = serve(hub(dict.fromkeys(["/redeployed", "/edited", "/silent", "/declared", "/blip"], version("a", "Jan"))))
    listed(site)
    site.answers |= {"/redeployed": version("a", "Feb"), "/edited": version("b", "Feb"), "/silent": version("b", "Jan")}
    site.answers |= {"/declared": version("a", "Jan", "2022-05-05"), "/blip": Answer(status=404)}
    listed(site, strip_param="ref")
    changes = json.loads(cli("changes", "--json").stdout)
    changed = [site.url + name for name in ("declared", "edited", "silent")]
    assert changes == {"added": [], "changed": changed, "removed": [site.url + "blip"]}
    site.answers["/blip"] = version("a", "Mar")
    listed(site)
    dates = {path: date and date[:10] for path, date in values("lastmod", site).items()}
    assert dates.pop("/silent") > "2025"
    assert dates == {
        "/": None,
        "/redeployed": "2021-01-01",
        "/edited": "2021-02-01",
        "/declared": "2022-05-05",
        "/blip": "2021-01-01",
    }


@pytest.mark.parametrize(("status", "reason"), [(500, "http-error"), (403, "blocked")])
def test_a_failing_page_has_seven_days_of_grace(serve, days_later, status, reason):
    site = serve({"/": html("/a"), "/a": html("/b"), "/b": html()})
    listed(site)
    site.answers["/a"] = Answer(status=status)
    for days in (1, 6):
        days_later(days)
        assert listed(site, retries=0) == {"/", "/a", "/b"}
    days_later(1.1)
    assert listed(site, retries=0) == {"/"}
    assert left_out(site) == {"/a": reason, "/b": "unlinked"}


def test_links_kept_by_grace_go_when_resume_finds_them_gone(serve):
    site = serve({"/": html("/a"), "/a": sequence(html("/b"), Answer(status=500), html()), "/b": html()})
    listed(site)
    assert listed(site, retries=0) == {"/", "/a", "/b"}
    cli("resume")
    assert set(urls_in(origin=site.origin)) == {"/", "/a"}


def test_a_paused_refresh_still_knows_the_pages_it_has_not_reached(serve):
    site = serve(web(60))
    listed(site)
    site.answers = web(60, wait=0.2)
    with pytest.raises(crawler.CrawlPaused):
        listed(site, time_limit=0.7)
    cli("finalize")
    assert len(urls_in()) == 60


def test_recheck_after_asks_for_the_front_the_new_and_the_stale(serve, days_later):
    site = serve(web(40))
    listed(site)
    site.answers |= {"/1": html("/4", "/5", "/6", "/new"), **pages("/new")}
    site.log.clear()
    days_later(3)
    assert len(listed(site, recheck_after="7d")) == 41
    assert set(site.paths()) == {"/", "/1", "/2", "/3", "/new"}
    site.log.clear()
    days_later(5)
    listed(site, recheck_after="7d")
    assert set(site.paths()) == set(web(40))


def test_recheck_after_follows_a_front_link_through_its_redirect(serve):
    site = serve({"/": html("/blog"), "/blog": moved("/blog/"), **pages("/blog/", "/post")})
    listed(site)
    site.answers["/blog/"] = html("/post")
    assert "/post" in listed(site, recheck_after="7d")


def test_a_page_that_no_longer_mirrors_its_parent_is_followed(serve):
    site = serve({"/": html("/v/", "/v/next/"), "/v/": html("a"), "/v/next/": html("a")}, fallback=html(), etags=True)
    assert "/v/next/a" not in listed(site, workers=1)
    site.answers["/v/"] = html("a", text="edited")
    assert "/v/next/a" in listed(site, workers=1)


def test_urls_long_gone_are_forgotten(serve, days_later):
    site = serve({}, fallback=html())
    for month in range(4):
        site.answers["/"] = html(*(f"/{month}-{n}" for n in range(10)), "/stays")
        assert len(listed(site, max_shrink=100)) == 12
        days_later(20)
    assert left_out(site) == {f"/2-{n}": "unlinked" for n in range(10)}
    with closing(sqlite3.connect("crawl.db")) as db:
        assert [
            db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in ("urls", "pages", "listings")
        ] == [22] * 3


def test_the_guard_holds_until_the_site_is_mended_or_forced(serve):
    site = serve(web(60))
    listed(site)
    before = Path("sitemap.xml").read_bytes()
    site.answers |= {f"/{n}": html(head=NOINDEX) for n in range(39, 60)}
    for _night in range(2):
        with pytest.raises(crawler.PublishRefused, match=r"21 of the 60 URLs.*21 noindex"):
            listed(site)
    cli("finalize", "-o", "preview.xml")
    assert cli("changes").stdout == ""
    assert Path("sitemap.xml").read_bytes() == before
    assert len(listed(site, max_shrink=40)) == 39


def test_the_guard_reads_another_tools_index_and_sets_filters_aside(serve):
    site = serve(web(5))
    urls = "".join(f"<url><loc>\n {site.url}old/{n}?a&b </loc></url>" for n in range(30))
    Path("posts.xml").write_text(
        f"\ufeff\n\nNotice: oops <?xml version='1.0'?><!DOCTYPE urlset><urlset>{urls}</urlset>"
    )
    Path("sitemap.xml").write_text(f"<sitemapindex><sitemap><loc>{site.url}posts.xml</loc></sitemap></sitemapindex>")
    with pytest.raises(crawler.PublishRefused, match="30 never met"):
        listed(site)
    assert len(listed(site, exclude="/old/")) == 5
    assert Path("posts.xml").exists()


def test_the_guard_refuses_a_crawl_with_many_temporary_failures(serve):
    site = serve(hub({f"/{n}": Answer(status=403, headers={"cf-mitigated": "challenge"}) for n in range(21)}))
    assert "21 blocked" in cli("crawl", site.url, code=4).stderr
    assert not Path("sitemap.xml").exists()
    cli("finalize", "--force")
    assert len(urls_in()) == 1


def submit(endpoint):
    return indexnow.submit("abcd1234", endpoint.url, None, Options(retries=1), Observer())


def test_indexnow_forgets_nothing_when_a_batch_fails(serve, monkeypatch):
    monkeypatch.setattr(indexnow, "BATCH", 4)
    site = serve(web(10))
    listed(site)
    endpoint = serve({"/": sequence(Answer(status=429), Answer(status=202), Answer(status=403), Answer())})
    with pytest.raises(crawler.CrawlFailed, match=r"403, the key is not valid.*4 URLs sent"):
        submit(endpoint)
    del site.answers["/1"]
    listed(site)
    assert (submit(endpoint), submit(endpoint)) == (7, 0)
    messages = [json.loads(request.body) for request in endpoint.log if request.status in (200, 202)]
    assert {url for message in messages for url in message.pop("urlList")} == {site.origin + path for path in web(10)}
    assert messages[0] == {"host": site.origin.removeprefix("http://"), "key": "abcd1234"}


@pytest.mark.parametrize(("status", "cause"), [(400, "malformed"), (422, "belong to the host"), (429, "too many")])
def test_indexnow_names_each_refusal(serve, status, cause):
    listed(serve(web(2)))
    endpoint = serve({"/": Answer(status=status)})
    said = cli("submit", "--key", "abcd1234", "--endpoint", endpoint.url, "--retries", 0, code=1).stderr
    assert cause in said
    assert endpoint.log[0].headers["Content-Type"] == "application/json; charset=utf-8"


def test_a_403_while_the_site_is_being_verified_is_no_wrong_key(serve):
    listed(serve(web(2)))
    endpoint = serve({"/": sequence(Answer('{"errorCode": "SiteVerificationNotCompleted"}', 403), Answer())})
    with pytest.raises(crawler.CrawlFailed, match="still verifying the site"):
        submit(endpoint)
    assert submit(endpoint) == 2


def test_urls_that_only_got_a_202_go_again_under_another_key(serve):
    listed(serve(web(5)))
    endpoint = serve({"/": lambda request: Answer(status=202 if b"mistyped" in request.body else 200)})
    keys = ["mistyped", "mistyped", "abcd1234", "efgh5678"]
    assert [indexnow.submit(key, endpoint.url, None, Options(), Observer()) for key in keys] == [5, 0, 5, 0]


def test_a_key_in_a_folder_sends_that_folder_and_keeps_the_rest_for_later(serve):
    site = serve(hub(pages("/shop/a", "/shopping")))
    listed(site)
    endpoint = serve({"/": Answer()})
    said = cli("submit", "--key", "abcd1234", "--key-location", site.url + "shop/k.txt", "--endpoint", endpoint.url)
    assert json.loads(endpoint.log[0].body)["urlList"] == [site.url + "shop/a"]
    assert "Left 2 URLs unsent" in said.stderr
    assert submit(endpoint) == 2


@pytest.mark.parametrize(("before", "now"), [("--no-gzip", "--gzip"), ("--gzip", "--no-gzip")])
def test_turning_gzip_on_or_off_does_not_skip_the_guard(serve, before, now):
    site = serve(web(40))
    cli("crawl", site.url, before)
    said = cli("crawl", site.url, now, "--depth", 1, code=4).stderr
    assert "39 of the 40 URLs" in said
    assert "as it is" in said
