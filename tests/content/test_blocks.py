"""A page's content as blocks."""

from tools import SITE, cases, parsed
from urllib3 import HTTPHeaderDict

from crawler.content.blocks import MAX_BLOCKS
from crawler.content.echoes import Echo
from crawler.media_types import decode_html
from crawler.parse.page import ParseOptions, parse_page
from crawler.urls.scope import Scope
from storage.packing import unpack_ids


@cases(
    ("one", "other", "is_alike"),
    {
        "another order": ("<p>a<p>b", "<p>b<p>a", True),
        "the template": ("<nav>1</nav><main>a</main><p>1", "<nav>2</nav><main>a</main><p>2", True),
        "hidden text": ("<p>a<p hidden>1", "<p>a<p hidden>2", True),
        "a relative time": ("<p>Created 5 seconds ago", "<p>Created 6 seconds ago", True),
        "a form's controls": ("<p>a<label>b</label><select><option>c", "<p>a<button>d</button>", True),
        "a signed image": ("<img src=/a.png?Expires=1>", "<img src=/a.png?Expires=2>", True),
        "another title": ("<title>1</title><p>a", "<title>2</title><p>a", False),
        "an article's header": ("<article><header>1</header>a", "<article><header>2</header>a", False),
        "another lazy image": ("<img src=x data-big=1.png>", "<img src=x data-big=2.png>", False),
        "another frame": ("<p>a<iframe src=//v/1></iframe>", "<p>a<iframe src=//v/2></iframe>", False),
        "cells in other rows": ("<tr><td>a<td>1<tr><td>b<td>2", "<tr><td>a<td>2<tr><td>b<td>1", False),
    },
)
def test_likeness(one, other, is_alike):
    assert (parsed(one).likeness == parsed(other).likeness) is is_alike


def test_links_to_other_sites_give_the_same_blocks_in_every_process():
    """Their texts count as the page's own, in an order that must not depend on Python's hash seed."""
    footnotes = "".join(f"<p><a href=//other.test/{number}>{number}</a>" for number in range(10, 30))
    paragraphs = "".join(f"<p>{number}" for number in range(10, 30))
    assert parsed(footnotes).blocks.hashes == parsed(paragraphs).blocks.hashes


def test_a_pages_own_path_makes_no_difference():
    assert parsed("<p>No /café here", "/caf%C3%A9").likeness == parsed("<p>No /tea here", "/tea").likeness


@cases(
    "body",
    {
        "blank": "<title>App</title>",
        "only scripts": "<p>Please wait while we load all of the things that you asked for<script></script>",
        "a container": "<a href=/>Home</a><p>A shop for all of the things that you need<div id=app></div><script>",
    },
)
def test_a_shell_is_like_no_other_page(body):
    assert parsed(body).likeness is None


def test_blocks_past_the_limit_still_count():
    many = "".join(f"<p>{number}" for number in range(1000))
    assert len(unpack_ids(parsed(many).blocks.hashes)) == MAX_BLOCKS
    assert len({parsed(f"{many}<p>x{number}").blocks for number in range(20)}) == 20


@cases(
    ("body", "path", "expected"),
    {
        "in the title": ("<title>Seite nicht gefunden</title>", "/p", True),
        "in a short page's heading": ("<h1>Error 404</h1>", "/p", True),
        "its own number": ("<h1>Room 404</h1>", "/room/404", False),
        "its own subject": ("<h1>Printer not found</h1>", "/help/printer-not-found?hl=en", False),
        "the title of a long page": (f"<title>Module not found</title>{'word ' * 200}", "/t?id=4", False),
        "further down": ("<h1>Errors</h1><p>There are two.<p>The key was not found.", "/p", False),
        "in a long page": (f"<p>It was not found. {'word ' * 200}", "/p", False),
    },
)
def test_a_page_says_that_it_is_not_found(body, path, expected):
    assert parsed(body, path).facts.says_not_found is expected


@cases(
    ("target", "block", "expected"),
    {
        "search terms": ("/s?q=red+hat", "Results for Red hat", "results for"),
        "a date in any language": ("/c/2031-05-02", "perjantai 2. toukokuuta 2031", ""),
        "a row of days": ("/c/2031-05", "5 6 7 8 9 10 11", ""),
        "a last row of one day": ("/c/2016-02", "29", ""),
        "a reading on that day": ("/c/2031-05-02", "1013 hPa", "1013 hPa"),
        "a checksum": ("/s?q=red", "Request 7c1bafc83a231ba565f52ff8", "request"),
        "a post's name": ("/2031/05/red-hats/", "Red hats", "Red hats"),
        "no echo": ("/s?q=red", "A blue hat", "A blue hat"),
    },
)
def test_echoes(target, block, expected):
    assert Echo(target, {}).removed_from(block) == expected


def test_a_link_under_the_public_url_is_no_dead_end():
    def hashes(link):
        options = ParseOptions(Scope(SITE, "https://live.test/manual"), "sitemap-crawl")
        html = decode_html(f"<p>Roses<p><a href={link}>Ferns</a>".encode(), "text/html")
        return parse_page(f"{SITE}/", HTTPHeaderDict(), html, options, 0).blocks.hashes

    assert hashes("https://live.test/manual/ferns") == hashes("/ferns") != hashes("https://live.test/shop/ferns")
