"""why, export and the report."""

import csv
import io
from pathlib import Path

import pytest
from lxml import html as lxml_html
from sites import NOINDEX, Answer, canonical, hreflang, html, hub, moved, pages, plain
from tools import cases, cli, listed

from crawler.api.state import open_for_reading
from crawler.events import Observer
from crawler.report import tables
from crawler.report.html import render_report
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
        explanation = explain(*stored, url)
    said = "|".join([explanation.verdict, *(line for label, lines in explanation.sections for line in (label, *lines))])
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


def report():
    with open_for_reading(Path("crawl.db"), Observer()) as stored:
        page = lxml_html.fromstring(render_report(*stored))
    return {card.get("id"): " ".join(" ".join(card.itertext()).split()) for card in page.xpath("//*[@id]")}


def test_the_report_names_each_fault_and_who_links_to_it(site):
    site.answers["/twin-b"] = html("/new", text="twin")
    site.answers["/new"] = html(head=canonical("x:<img src=x id=injected>"))
    listed(site, depth=3, exclude="skip", from_sitemap="old.txt")
    cards = report()
    assert "/gone HTTP 404 Not Found /shop /hidden" in cards["broken"]
    assert "/old 2 redirects in a row /older /shop / (home page) /shop" in cards["redirects"]
    assert "/loop A loop" in cards["redirects"]
    assert "/lost It ends in 404 or 410" in cards["canonicals"]
    assert "<img src=x id=injected>" in cards["canonicals"]
    assert "de: it does not name this page back" in cards["hreflang"]
    assert "(/a){2}" in cards["traps"]
    assert "/orphan" in cards["orphans"]
    assert "/twin-a The same as 1 other page /twin-b" in cards["duplicates"]
    assert "1 added /new" in cards["changes"]
    assert "injected" not in cards


def test_long_tables_are_capped_and_say_so(serve, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 7)
    listed(serve(hub({f"/{n}": Answer(status=404) for n in range(30)})))
    broken = report()["broken"]
    assert broken.count("HTTP 404") == 7
    assert "Broken links 30" in broken
    assert "crawler export" in broken


def test_the_report_loads_nothing_and_fits_a_phone(site, chromium):
    from playwright.sync_api import sync_playwright

    cli("report")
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
    assert (requests, errors) == ([address], [])
