"""The date that a page gives for its last change."""

import json
from email.utils import formatdate

from tools import SITE, cases, parsed

from crawler.dates import format_time, to_seconds

OWN, OTHER = "2024-03-01", "2025-01-01"
NOW = to_seconds("2026-06-10T12:00:00Z")


def graph(*nodes):
    return f"<script type=application/ld+json>{json.dumps({'@graph': nodes})}</script>"


def node(kind, date, **more):
    return {"@type": kind, "dateModified": date, **more}


def meta(name, date):
    return f"<meta property={name} content='{date}'>"


def tag(attribute, date):
    return f"<time {attribute} datetime={date}>then</time>"


def declared(body, **options):
    found = parsed(body, now=NOW, **options).dates.declared
    return found and found.date


@cases(
    ("nodes", "expected"),
    {
        "after the site and a comment": ([node("WebSite", OTHER), node("Comment", OTHER), node("Article", OWN)], OWN),
        "only the site": ([node("WebSite", OTHER, url="/d/p"), node("Organization", OTHER)], None),
        "a type as a URL": ([node(["https://schema.org/Comment"], OTHER), node("Recipe", OWN)], OWN),
        "after its picture": ([node("ImageObject", OTHER, **{"@id": "#photo"}), node("Product", OWN)], OWN),
        "after another page": ([node("Article", OTHER, url="/other"), node("Article", OWN)], OWN),
        "on the live host": ([node("Article", OTHER), node("Article", OWN, url="https://live.test/d/p/")], OWN),
        "by its id": ([node("Article", OTHER), node("Article", OWN, **{"@id": f"{SITE}/d/p#article"})], OWN),
        "with the root as its page": ([node("Article", OWN, mainEntityOfPage={"@id": SITE})], OWN),
        "a list of articles": ([node("Article", OTHER), node("Article", OWN)], None),
        "a page about a video": ([{"@type": "WebPage", "mainEntity": node("VideoObject", OWN)}], OWN),
        "a nested comment": ([{"@type": "Article", "comment": node("Comment", OTHER)}], None),
        "odd values": ([node(7, [None]), node({}, {"@value": OWN}, url=[[3], "http://["])], OWN),
    },
)
def test_json_ld_counts_for_the_pages_own_node(nodes, expected):
    assert declared(graph(*nodes)) == expected


def test_the_best_source_wins():
    sources = [
        graph(node("Article", "2024-03-01")),
        meta("article:modified_time", "2024-03-02"),
        meta("og:updated_time", "2024-03-03"),
        tag("itemprop=dateModified", "2024-03-04"),
        tag("class='published updated'", "2024-03-05"),
    ]
    found = [declared("".join(reversed(sources[first:]))) for first in range(5)]
    assert found == [f"2024-03-0{day}" for day in range(1, 6)]


@cases(
    ("body", "expected"),
    {
        "seconds since 1970": (meta("og:updated_time", 1709251200), "2024-03-01T00:00:00Z"),
        "a meta tag": (f"<meta itemprop='datePublished dateModified' content={OWN}>", OWN),
        "an abbreviation": (f"<abbr class=updated title={OWN}>March</abbr>", OWN),
        "plain text": ("<span class=updated>1 March 2024</span>", OWN),
        "the same date twice": (tag("class=updated", OWN) * 2, OWN),
        "two dates": (tag("class=updated", OWN) + tag("class=updated", OTHER), None),
        "another class": (tag("class=not-updated", OWN), None),
        "an article's footer": (f"<article><footer>{tag('class=updated', OWN)}", OWN),
        "the site's footer": (f"<footer>{tag('class=updated', OTHER)}", None),
        "a sidebar": (f"{tag('class=updated', OWN)}<aside><article>{tag('class=updated', OTHER)}", OWN),
        "a sidebar in the main part": (f"<main><aside>{tag('class=updated', OTHER)}", None),
        "a sidebar by its name": (f"<div id=sidebar>{tag('class=updated', OTHER)}", None),
        "a layout with a sidebar": (f"<div class=sidebar><h1>Roses</h1>{tag('class=updated', OWN)}", OWN),
        "a teaser": (f"<article><h2><a href=/other>Ferns</a></h2>{tag('class=updated', OTHER)}", None),
        "a heading that links to itself": (f"<article><h2><a href=p>Roses</a></h2>{tag('class=updated', OWN)}", OWN),
        "a comment": (f"<div itemtype=//schema.org/Comment>{tag('itemprop=dateModified', OTHER)}", None),
    },
)
def test_dates_in_other_markup(body, expected):
    assert declared(body) == expected


def test_ignored_content_gives_no_date():
    assert declared(f"<p>{tag('class=updated', OTHER)}", ignore=["p"]) is None


@cases(
    ("date", "headers", "is_doubted"),
    {
        "now": (format_time(NOW - 1), {}, True),
        "local time without its zone": ("2026-06-10T14:00:00", {}, True),
        "today": ("2026-06-10", {}, True),
        "by the server's clock": (format_time(NOW - 400), {"Date": formatdate(NOW - 400, usegmt=True)}, True),
        "when a cache fetched it": (format_time(NOW - 400), {"Age": "400"}, True),
        "some minutes ago": (format_time(NOW - 400), {}, False),
        "yesterday": ("2026-06-09", {}, False),
    },
)
def test_the_time_of_the_request_gives_way_to_the_next_source(date, headers, is_doubted):
    body = graph(node("WebPage", date)) + meta("og:updated_time", OWN)
    assert (declared(body, headers=headers) == OWN) is is_doubted
