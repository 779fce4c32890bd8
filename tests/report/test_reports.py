"""why, export and the report."""

import csv
import io
from pathlib import Path

import pytest
from sites import NOINDEX, Answer, canonical, hreflang, html, hub, moved, pages, plain, sequence
from tools import cases, cli, listed, report, slow

import crawler
from crawler.api.state import open_for_reading
from crawler.audit.site import JudgedCrawl
from crawler.events import Observer
from crawler.report.why import explain

HOSTILE = "=1+1 &lt;img src=x id=injected&gt; [bold]\x1b[31m"


@pytest.fixture
def site(serve):
    answers = {
        "/shop": html("/shop/caf%C3%A9", "/gone", "/old", head=f"<title>{HOSTILE}</title>"),
        "/old": moved("/older"),
        "/loop": moved("/loop"),
        "/hidden": html("/gone", head=NOINDEX),
        "/print": html(head=canonical("/shop")),
        "/lost": html(head=canonical("/gone") + hreflang(de="/shop")),
        "/manual": plain("%PDF-", "application/pdf"),
        "/twin-a": html(text="twin"),
        "/twin-b": html(text="twin"),
        **pages("/private/x", "/skip", "/a/a/a/a"),
    }
    cafe = html("/deep", headers={"Last-Modified": "1 Jan 2020 10:00 GMT"})
    site = serve(hub(answers) | {"/shop/caf%C3%A9": cafe, "/older": moved("/shop"), **pages("/orphan")})
    site.answers["/robots.txt"] = plain("User-agent: *\nDisallow: /private/")
    Path("old.txt").write_text(site.url + "orphan")
    listed(site, depth=3, exclude="skip", from_sitemap="old.txt")
    return site


@cases(
    ("url", "words"),
    {
        "listed": (
            "/shop/café?utm_source=x#y",
            [
                "Listed",
                " 1  /  (a start page)| 2  /shop| 3  /shop/caf%C3%A9",
                "ln(1 + 1) / ln(1 + 1) = 1.00",
                "Last-Modified",
            ],
        ),
        "broken": ("gone", ["(http-error)", "HTTP 404", "2 pages:|/shop|/hidden"]),
        "a chain": ("/old", ["/old redirects to /older (redirect)|/older redirects to /shop (listed)"]),
        "a loop": ("/loop", ["(a loop)"]),
        "noindex": ("/hidden", [NOINDEX, "--ignore-noindex"]),
        "canonical": ("/print", ["names as canonical /shop"]),
        "an ignored canonical": ("/lost", ["Listed", "ends in 404", "does not name this page back"]),
        "robots.txt": ("/private/x", ["Disallow: /private/", "--ignore-robots"]),
        "excluded": ("/skip", ["--exclude skip"]),
        "too deep": ("/deep", ["level 4", "resume --depth 4"]),
        "a document": ("/manual", ["application/pdf", "--documents"]),
        "a trap": ("/a/a/a/a", ["repeats itself"]),
        "never met": ("/shop/", ["never met", "--from-sitemap", "Similar URLs"]),
        "another site": ("https://example.com/", ["not on the crawled site"]),
    },
)
def test_why(site, url, words):
    with open_for_reading(Path("crawl.db"), Observer()) as stored:
        explanation = explain(JudgedCrawl(*stored), url)
    sections = ("|".join([label, *lines]) for label, lines in explanation.sections.items() if lines)
    said = "|".join([explanation.verdict, *sections])
    assert [word for word in words if word not in said] == [], said


def test_a_sites_text_stays_text(site):
    said = cli("why", site.origin.removeprefix("http://") + "/shop").stdout
    assert "<img src=x id=injected> [bold]" in said
    assert "\x1b" not in said
    rows = {row["url"]: row for row in csv.DictReader(io.StringIO(cli("export").stdout))}
    assert rows[site.url + "shop"]["title"].startswith("'=1+1")
    assert [rows[site.url + "old"][key] for key in ("status", "listed", "target", "referrer")] == [
        "301",
        "false",
        site.url + "older",
        site.url,
    ]


def test_the_report_names_each_fault_and_who_links_to_it(site):
    site.answers["/twin-b"] = html("/new", text="twin")
    site.answers["/new"] = html(head=canonical("x:<img src=x id=injected>"))
    listed(site, depth=3, exclude="skip", from_sitemap="old.txt")
    cards = report()
    assert "/gone HTTP 404 Not Found /shop /hidden" in cards["broken-link"]
    assert "/old 2 redirects in a row /older /shop / (home page) /shop" in cards["redirect-chain"]
    assert "/loop A loop" in cards["redirect-chain"]
    assert "/lost A canonical is ignored, as it ends in 404 or 410" in cards["ignored-canonical"]
    assert "<img src=x id=injected>" in cards["ignored-canonical"]
    assert "de: it does not name this page back" in cards["dropped-hreflang"]
    assert "(/a){2}" in cards["trap"]
    assert "/orphan No link leads here, within the levels that the crawl was limited to" in cards["orphan"]
    assert cards["duplicate-content"].endswith("/twin-a The same as 1 other page /twin-b")
    assert "not-html" not in cards["shape"]
    assert "A document 1" in cards["shape"]
    assert "Start page 1 1 click 4 2 clicks 2 No path 1" in cards["shape"]
    assert "1 added /new" in cards["changes"]
    assert "injected" not in cards


def test_long_tables_are_capped_and_say_so(serve, monkeypatch):
    monkeypatch.setattr("crawler.report.html.MAX_ROWS", 7)
    listed(serve(hub({f"/{n}": Answer(status=404) for n in range(30)})))
    broken = report()["broken-link"]
    assert broken.count("HTTP 404") == 7
    assert "Broken links 30" in broken
    assert "/* ×30" in broken
    assert broken.endswith("This report leaves out 23 more.")


def test_the_report_charts_the_runs(serve):
    answers = pages(*(f"/{n}" for n in range(30)))
    site = serve(hub(answers))
    listed(site)
    assert "runs" not in report()
    site.answers["/"] = html(*answers, "/gone", "/new")
    site.answers["/new"] = sequence(Answer(status=429), html(text="new"))
    listed(site)
    site.answers["/"] = html()
    with pytest.raises(crawler.PublishRefused):
        listed(site)
    runs = report()["runs"]
    assert "The last 3 runs How they ended The last: refused by the guard" in runs
    assert "2 published 1 refused by the guard" in runs
    assert "Pages listed The last: 1. The most: 32." in runs
    assert "Changes to the sitemap The last: 1. The most: 1." in runs
    assert "URLs that failed The last: 0. The most: 1." in runs
    assert "Refused requests The last: 0. The most: 1." in runs


def test_the_report_shows_coverage_and_junk(serve):
    def in_language(tag, text):
        return Answer(f'<html lang="{tag}"><body>{text}')

    answers = {
        "/shop/a": in_language("en", "a"),
        "/shop/b": in_language("de", "b"),
        "/shop/gone": Answer(status=404),
        "/blog/draft": html(head=NOINDEX),
        "/blog/lost": html(head="<title>Page not found</title>", text="Page not found"),
    }
    site = serve(hub(answers), fallback=answers["/blog/lost"])
    listed(site)
    cards = report()
    assert "/shop/ 2 of 3 / 1 of 1 /blog/ 0 of 2" in cards["coverage"]
    assert "en 1 of 1 de 1 of 1" in cards["coverage"]
    assert "Soft 404 /blog/lost The made-up URL /blog/" in cards["junk"]
    listed(site, section={"goods": "/shop/[ab]"})
    assert "goods 2 of 2 All others 1 of 4" in report()["coverage"]


@pytest.mark.slow
@pytest.mark.parametrize("db", ["crawl.db", slow("audit.db")])
def test_the_report_loads_nothing_fits_a_phone_and_prints_in_ink(site, chromium, db):
    from playwright.sync_api import sync_playwright

    cli("audit", site.url, code=1)
    cli("finalize")
    cli("report", "--db", db)
    address, requests, errors = Path("report.html").absolute().as_uri(), [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND"])
        page = browser.new_page(viewport={"width": 360, "height": 700}, color_scheme="dark")
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error.message))
        page.goto(address)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(17, 21, 28)"
        page.emulate_media(media="print")
        assert page.evaluate("getComputedStyle(document.body).color") == "rgb(27, 34, 48)"
    assert (requests, errors) == ([address], [])


@pytest.mark.parametrize("command", ["export", "findings"])
def test_a_file_keeps_its_rows_if_one_of_a_jobs_sites_cannot_be_read(serve, command):
    sites = [serve({"/": html("/gone")}) for _ in range(2)]
    tables = (f'[[site]]\nurl = "{site.url}"\ndb = "{n}.db"\noutput = "s{n}.xml"\n' for n, site in enumerate(sites))
    Path("crawler.toml").write_text("".join(tables))
    cli("crawl")
    cli(command, "-o", "rows.csv")
    before = Path("rows.csv").read_text()
    Path("1.db").write_text("damaged")
    assert "rows.csv is not written" in cli(command, "-o", "rows.csv", code=1).stderr
    assert Path("rows.csv").read_text() == before
    assert f"{sites[0].url}gone" in cli(command, code=1).stdout
