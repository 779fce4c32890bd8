"""An answer with the stored checksum is not parsed again, and nothing else tells that from a full parse."""

import json
import time
from dataclasses import replace
from email.utils import formatdate
from pathlib import Path
from unittest.mock import patch

import pytest
from sites import NOINDEX, Answer, canonical, html, hub, pages, sequence, web
from tools import SITE, cases, listed, values
from urllib3 import HTTPHeaderDict

import crawler
from crawler.dates import format_time
from crawler.fetch import visit
from crawler.media_types import Html
from crawler.parse.headers import PARSED_HEADERS
from crawler.parse.page import PARSER_VERSION, ParseOptions, parse_page
from crawler.urls.scope import Scope
from storage import queries
from storage.database import reading

DAY = 86_400
NOW = time.time()


@pytest.fixture
def parses():
    with patch.object(visit, "parse_page", wraps=parse_page) as spy:
        yield spy


def parsed_paths(site, parses, **options):
    parses.reset_mock()
    listed(site, **options)
    return {call.args[0].removeprefix(site.origin) for call in parses.call_args_list}


def test_a_refresh_parses_only_the_start_page_and_what_changed(serve, parses):
    site = serve(web(30) | {"/20": html(head=NOINDEX), "/21": html(head=canonical("/1"))})
    listed(site)
    site.answers["/25"] = html("/5", text="An edit")
    assert parsed_paths(site, parses) == {"/", "/25"}
    assert parsed_paths(site, parses) == {"/"}
    assert len(site.asked("/5")) == 3


@cases(
    ("target", "value"),
    {
        "parser": ("crawler.fetch.reuse.PARSER_VERSION", PARSER_VERSION + 1),
        "passages": ("crawler.fetch.confirmation.PASSAGES_VERSION", 1000),
    },
)
def test_a_newer_version_parses_again(serve, parses, monkeypatch, target, value):
    site = serve(hub(pages("/a")))
    listed(site)
    monkeypatch.setattr(target, value)
    assert parsed_paths(site, parses) == {"/", "/a"}


def test_other_options_parse_again(serve, parses):
    site = serve(hub(pages("/a")))
    listed(site)
    assert parsed_paths(site, parses, follow_nofollow=True) == {"/", "/a"}


def test_the_checksum_covers_each_header_that_the_parser_reads():
    read = set()

    class Headers(HTTPHeaderDict):
        def get(self, key):
            read.add(key)

        def getlist(self, key):
            read.add(key)
            return []

    body = b"<meta property=og:updated_time content=2024-03-01>"
    parse_page(SITE + "/", Headers(), Html(body), ParseOptions(Scope(SITE), "sitemap-crawl"), NOW)
    assert read - set(PARSED_HEADERS) == {"last-modified", "date", "age"}


def page(head="", text="Roses", **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return html("/b?q=&eacute;", head=head, text=text, headers=named)


def declaring(**node):
    return page(f"<script type=application/ld+json>{json.dumps({'@type': 'NewsArticle', **node})}</script>")


def modified(seconds):
    return page(Last_Modified=formatdate(seconds, usegmt=True))


def stored(site, name):
    """What the state holds of /a and /a/b/, less the times of the checks."""
    with reading(Path(f"{name}.db"), print) as db:
        found = [queries.page_by_path(db, path) for path in ("/a", "/a/b/")]
    for each in filter(None, found):
        is_observed = each.lastmod.source == "observed"
        yield each._replace(
            answer=each.answer._replace(millis=0),
            check=each.check.run,
            activity=[round(count, 1) for count in each.activity],
            failure=bool(each.failure),
            history=[moment and round((moment - NOW) / DAY) for moment in each.history],
            lastmod=each.lastmod._replace(date=each.lastmod.date[:7]) if is_observed else each.lastmod,
        )
    yield set(values("lastmod", site, f"{name}.xml"))


def assert_as_if_parsed(site, **options):
    options |= {"force": True, "retries": 0, "workers": 1}
    crawler.crawl(site.url, db="quick.db", output="quick.xml", **options)
    with patch("crawler.crawling.recorder.known_checksum", return_value=None):
        crawler.crawl(site.url, db="full.db", output="full.xml", **options)
    assert list(stored(site, "quick")) == list(stored(site, "full"))


NIGHTS = {
    "X-Robots-Tag": [page(), page(X_Robots_Tag="noindex"), page(X_Robots_Tag="nofollow"), page()],
    "Last-Modified": [page(), modified(1e9), modified(1.1e9), page(), page(text="Ferns")],
    "a date that passes": [page(X_Robots_Tag=f"unavailable_after: {format_time(NOW + 3 * DAY)}")] * 4,
    "an article that is yet to come": [declaring(headline="Frost", datePublished=format_time(NOW + 3 * DAY))] * 4,
    "a change that is yet to come": [declaring(dateModified=format_time(NOW + 3 * DAY))] * 5,
    "a doubted date": [declaring(dateModified=format_time(NOW)[:10])] * 4,
    "an old declared date": [declaring(dateModified="2024-03-01")] * 2 + [declaring(dateModified="2024-04-01")] * 2,
    "Link": [page(), page(Link="</>; rel=canonical"), page(Link="</>; rel=alternate; hreflang=de"), page()],
    "Refresh": [page(), page(Refresh="0; url=/"), page(Refresh="0; url=/"), page()],
    "Content-Type": [page(), page(Content_Type="text/html; charset=latin-1"), page(Content_Type="text/plain"), page()],
    "ETag": [page(), page(ETag='"1"'), page(ETag='"2"'), page()],
    "a failure": [page(), Answer(status=500), page(), replace(page(), status=404), page(), page()],
    "an edit that is undone": [page(), page(text="Ferns"), page(text="Ferns"), page()],
}


@cases("answers", NIGHTS, quick=5)
def test_each_night_stores_what_a_full_parse_would(serve, days_later, answers):
    site = serve({"/": html("/a")})
    for answer in answers:
        site.answers["/a"] = answer
        assert_as_if_parsed(site)
        days_later(2)


def test_so_it_does_as_a_sources_date_comes_and_goes(serve):
    site = serve(hub({"/a": modified(1e9)}))
    for lastmod in ("", "<lastmod>2024-03-01</lastmod>", "<lastmod>2024-04-01</lastmod>", ""):
        Path("old.xml").write_text(f"<urlset><url><loc>{site.url}a</loc>{lastmod}</url></urlset>")
        assert_as_if_parsed(site, from_sitemap="old.xml")


def test_so_it_does_as_a_page_begins_and_ceases_to_mirror_one_above(serve):
    below = html("/a/b/", "c", text="Roses")
    site = serve({"/": html("/a"), "/a/b/": below} | pages("/a/b/c", "/c"))
    for above in (html("/a/b/"), below, below, html("/a/b/")):
        site.answers["/a"] = above
        assert_as_if_parsed(site)


def test_a_refused_night_is_undone_by_the_old_answer(serve):
    site = serve(web(30))
    before = listed(site)
    site.answers |= {f"/{number}": html(head=NOINDEX, text=f"Back at {number}") for number in range(1, 30)}
    with pytest.raises(crawler.PublishRefused):
        listed(site)
    site.answers = web(30)
    assert listed(site) == before


def test_an_edit_that_one_server_had_counts_once_all_have_it(serve):
    old, new = page(), page(text="Ferns")
    site = serve(hub({"/a": old}))
    listed(site)
    site.answers["/a"] = sequence(new, old)
    listed(site)
    assert values("lastmod", site)["/a"] is None
    site.answers["/a"] = new
    listed(site)
    assert values("lastmod", site)["/a"]
