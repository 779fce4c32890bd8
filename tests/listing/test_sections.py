"""Crawls that write several files, and that read several sources."""

import json
import re
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from sites import NOINDEX, Answer, hreflang, html, hub, pages, plain, web
from tools import ROOT, cases, cli, listed, root_of, urls_in, values

import crawler
from crawler.dates import format_time
from crawler.listing.entries import news_language
from crawler.sitemaps import xml

VIDEO = {"@type": "VideoObject", "name": "A <b>", "description": "D", "thumbnailUrl": "/t.jpg", "embedUrl": "/play"}


def in_language(tag, *links, head=""):
    return Answer(
        html(*links, head=head, text=f"{tag} {links} {head.count('<')}").body.replace("<html>", f"<html lang={tag}>")
    )


def script(data):
    return f"<script type=application/ld+json>{json.dumps(data)}</script>"


def story(hours_ago):
    return script(
        {"@type": "NewsArticle", "headline": "H", "datePublished": format_time(time.time() - hours_ago * 3600)}
    )


def files():
    return {path.name for path in Path().glob("sitemap*")}


def urlset(*entries):
    return plain(f"<urlset>{''.join(f'<url><loc>{entry}</loc></url>' for entry in entries)}</urlset>")


def index(*paths):
    return plain(xml.index_document([(path, None) for path in paths]))


def alternates(site, path, file="sitemap.xml"):
    links = urls_in(file, site.origin)[path].iter("{*}link")
    return {link.get("hreflang"): link.get("href").removeprefix(site.origin) for link in links}


def test_a_pages_own_hreflang_tag_comes_before_its_lang(serve):
    tags = hreflang(**{"en-GB": "/a", "x-default": "/a", "de": "/gone"})
    site = serve(hub({"/a": in_language("en", head=tags), "/b": in_language("FIL"), "/c": in_language("../x")}))
    listed(site, split_by="language")
    assert files() == {"sitemap.xml", "sitemap-1.xml", "sitemap-en-gb-1.xml", "sitemap-fil-1.xml"}


def test_hreflang_survives_include_but_not_noindex(serve):
    tags = hreflang(en="/en", de="/de", fr="/fr")
    site = serve(
        hub({"/en": html(head=tags, text="a"), "/de": html(head=tags, text="b"), "/fr": html(head=tags + NOINDEX)})
    )
    assert listed(site, include="/de") == {"/de"}
    assert alternates(site, "/de") == {"de": "/de", "en": "/en"}


def test_a_folder_keeps_its_section_when_it_shrinks(serve):
    site = serve(hub(pages(*(f"/docs/{n}" for n in range(20)))))
    listed(site, split_by="folder")
    del site.answers["/docs/0"]
    listed(site, split_by="folder")
    assert len(urls_in("sitemap-docs-1.xml")) == 19


def test_only_our_own_parts_are_removed_and_guarded(serve):
    site = serve(web(5))
    foreign = {"sitemap-7.xml", "sitemap-forum-1.xml"}
    for name in foreign:
        Path(name).write_text(urlset(*(f"{site.url}forum/{n}" for n in range(50))).body)
    for _ in range(2):
        crawler.crawl(site.url, section={"one": "/1$"}, add_sitemap=[site.url + name for name in foreign])
    assert files() == {"sitemap.xml", "sitemap-1.xml", "sitemap-one-1.xml", *foreign}
    listed(site, fresh=True)
    assert files() == {"sitemap.xml", *foreign}


def test_an_unchanged_site_gives_the_same_index_and_a_preview_changes_nothing(serve):
    site = serve(web(30))
    listed(site, urls_per_file=8)
    site.answers |= {"/29": html("/0a"), **pages("/0a")}
    listed(site, urls_per_file=8)
    before = {name: Path(name).read_bytes() for name in files()}
    cli("finalize", "-o", "preview/sitemap.xml", "--section", "a=1")
    listed(site, urls_per_file=8)
    assert {name: Path(name).read_bytes() for name in files()} == before


def test_news_comes_and_goes(serve, days_later):
    stories = {f"/{n}": html(head=story(1), text=str(n)) for n in range(25)}
    site = serve({"/": in_language("de-AT", *stories, "/old"), "/old": html(head=story(49)), **stories}, etags=True)
    assert cli("crawl", site.url, "--news", "Post & Mail").stderr.startswith("Crawling")
    assert set(urls_in("sitemap-googlenews-1.xml", site.origin)) == set(stories)
    assert {each.text for each in root_of("sitemap-googlenews-1.xml").iter("{*}name", "{*}language")} == {
        "Post & Mail",
        "de",
    }
    assert "news:news>" not in Path("sitemap-1.xml").read_text()
    assert "0 errors, 0 warnings" in cli("check", "sitemap.xml").stdout
    days_later(2)
    assert len(listed(site, news="Post & Mail")) == 27
    assert files() == {"sitemap.xml", "sitemap-1.xml"}


@cases(("tag", "code"), {"a region": ("pt-BR", "pt"), "Chinese": ("zh", "zh-cn"), "traditional": ("zh-Hant", "zh-tw")})
def test_the_language_of_news(tag, code):
    assert news_language(tag) == code


def test_what_is_left_out_of_news_and_videos_is_told(serve):
    site = serve(hub({"/a": html(head=story(1) + script(VIDEO | {"description": ""}))}))
    said = cli("crawl", site.url, "--news", "Post", "--videos", "-q").stderr
    assert "1 incomplete video" in said
    assert "1 article of no known language" in said
    assert "A &lt;b&gt;&#34; lacks a description" in cli("report", "-o", "-").stdout


def test_build_gives_the_same_entries_from_an_export(serve):
    head = hreflang(en="/en", de="/de", fr="https://fr.test/") + script(VIDEO)
    site = serve(hub({"/en": in_language("en", head=head + story(1)), "/de": Answer(head + "<img src=/a.png>")}))
    cli("crawl", site.url, "--images", "--videos", "--news", "Post", "--public-url", "https://live.test/shop")
    cli("export", "-o", "rows.jsonl")
    cli("build", "rows.jsonl", "-o", "rows.xml")
    cli("build", "sitemap.xml", "-o", "merged.xml")
    text = Path("rows.xml").read_text()
    assert text == Path("merged.xml").read_text()
    assert re.sub("<news:news>.*</news:news>", "", text, count=1) == Path("sitemap-1.xml").read_text() != text
    assert "<video:player_loc>https://live.test/shop/play<" in text


def test_pages_that_an_older_parser_read_gain_videos_though_they_answer_304(serve):
    site = serve(hub({"/a": html(head=script(VIDEO))}), etags=True)
    listed(site)
    with closing(sqlite3.connect("crawl.db", isolation_level=None)) as db:
        db.execute("UPDATE pages SET parser_version = 1, facts = '{}', snapshot = NULL")
    listed(site, videos=True)
    assert "<video:video>" in Path("sitemap.xml").read_text()


@cases("fault", {"gone": Answer(status=404), "an error in plain text": plain("Try later"), "a page": html("/")})
def test_a_dead_part_keeps_its_urls_until_it_answers(serve, fault):
    sources = {"/index": index("/inner", "/2"), "/inner": index("/1"), "/1": urlset("/a"), "/2": urlset("/b", "/c")}
    site = serve(pages("/", "/a", "/b", "/c") | sources)
    listed(site, from_sitemap=site.url + "index")
    site.answers |= {"/inner": fault, "/2": urlset("/b")}
    for _ in range(2):
        assert f"the part {site.url}inner" in cli("crawl", site.url, "--from-sitemap", site.url + "index").stderr
        assert set(urls_in(origin=site.origin)) == {"/", "/a", "/b"}
    site.answers["/inner"] = index("/2")
    assert listed(site, from_sitemap=site.url + "index") == {"/", "/b"}


def test_a_dead_part_is_known_with_another_query_and_for_urls_that_another_gave_too(serve):
    sources = {"/index": index("/1", "/2?to=8"), "/1": urlset("/a", "/b"), "/2?to=8": urlset("/b", "/c")}
    site = serve(pages("/", "/a", "/b", "/c") | sources)
    listed(site, from_sitemap=site.url + "index")
    site.answers |= {"/index": index("/1", "/2?to=9"), "/1": urlset("/a")}
    assert listed(site, from_sitemap=site.url + "index") == {"/", "/a", "/b", "/c"}


def test_previews_of_a_crawl_with_sections(serve):
    listed(serve(web(5)), section="one=/1$", news="Post")
    assert cli("finalize", "-o", "-").stdout.count("<loc>") == 5
    cli("finalize", "-o", "preview/urls.txt", "--section", "first=/1$")
    assert Path("preview/urls-first-1.txt").read_text().endswith("/1\n")
    assert "would replace sitemap-one-1.xml" in cli("finalize", "-o", "sitemap-one.xml", code=2).stderr


def test_resume_replaces_the_sources(serve):
    site = serve(pages("/", "/a", "/page", "/c"))
    Path("1.txt").write_text("/a\n/page\n")
    Path("2.json").write_text(json.dumps([site.url + "c"]))
    Path("empty.xml").write_text("<rss><channel/></rss>")
    assert listed(site, from_sitemap=["1.txt", "empty.xml"]) == {"/", "/a", "/page"}
    cli("resume", "--from-sitemap", "2.json")
    assert set(urls_in(origin=site.origin)) == {"/", "/c"}
    with pytest.raises(ValueError, match="has no URL"):
        listed(site, from_sitemap="empty.xml")


def test_an_entrys_alternates_serve_a_page_that_states_none(serve):
    site = serve(pages("/", "/en", "/de") | {"/own": html(head=hreflang(nl="/own", fr="https://fr.test/"))}, etags=True)
    listed(site)
    row = {"lang": "en", "alternate": {"de": site.url + "de"}, "lastmod": "2020-01-31"}
    rows = [row | {"url": site.url + "en"}, row | {"url": site.url + "own", "alternate": {"it": "https://it.test/"}}]
    Path("rows.json").write_text(json.dumps(rows))
    listed(site, from_sitemap="rows.json")
    assert alternates(site, "/de") == {"de": "/de", "en": "/en"}
    assert alternates(site, "/own") == {"fr": "https://fr.test/", "nl": "/own"}
    assert values("lastmod", site)["/en"] == "2020-01-31"


def test_the_shop_in_the_manual(serve):
    products = {f"/{tag}/p/pot": in_language(tag) for tag in ("de", "en", "fr")}
    feed = plain("<rss><channel><item><link>/blog/new</link></item></channel></rss>")
    site = serve({"/": in_language("en", "/cart"), "/blog/feed": feed, **pages("/blog/new"), **products})
    config, script = (
        (ROOT / "examples/shop" / name).read_text().replace("https://shop.example.com", site.origin)
        for name in ("crawler.toml", "nightly.sh")
    )
    Path("crawler.toml").write_text(config)
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(
            "CREATE TABLE products (language, slug DEFAULT pot, updated DEFAULT '2020-01-31', is_for_sale DEFAULT 1)"
        )
        db.execute("INSERT INTO products (language) VALUES ('de'), ('en'), ('fr')")
        rows = db.execute(re.search('"(SELECT.*?)"', script, re.S)[1])
        Path("products.csv").write_text("url,lastmod\n" + "".join(f"{url},{date}\n" for url, date in rows))
    cli("crawl", "-q")
    names = [loc.text.removeprefix(site.url) for loc in root_of("public/sitemap.xml").iter("{*}loc")]
    assert names == [*(f"sitemap-{name}-1.xml" for name in ("blog", "de", "en", "fr")), "forum/sitemap.xml"]
