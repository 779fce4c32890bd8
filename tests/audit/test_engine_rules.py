"""What an audit says because a search engine would, and where it finds the sitemap."""

import re
from pathlib import Path

import pytest
from audits import NAMESPACE, audit, found, index, modified, urlset
from sites import Answer, canonical, hreflang, html, hub, moved, pages, plain
from tools import cases, cli, findings, listed, report, urls_by_kind, urls_in

from crawler.urls.scope import names_a_file

NEWS = 'xmlns:news="http://www.google.com/schemas/sitemap-news/0.9"'
VIDEO = 'xmlns:video="http://www.google.com/schemas/sitemap-video/1.1"'


def titled(title, *links):
    return html(*links, head=f"<title>{title}</title>", text=f"<p>The text of {title} and {links}</p>")


@cases(
    ("rules", "expected"),
    {
        "the index": ("User-agent: *\nDisallow: /sitemap", {"/sitemap.xml"}),
        "a part": ("User-agent: *\nDisallow: /*part", {"/part.xml"}),
        "where a part redirects": ("User-agent: *\nDisallow: /files/", {"/files/1.xml"}),
        "to Googlebot alone": ("User-agent: Googlebot\nDisallow: /part", {"/part.xml"}),
        "to all but Googlebot": ("User-agent: *\nDisallow: /*.xml\nUser-agent: Googlebot\nAllow: /", None),
    },
)
def test_a_sitemap_that_robots_txt_forbids(serve, rules, expected):
    site = serve({"/": html(), "/robots.txt": plain(rules), "/part.xml": moved("/files/1.xml")})
    site.answers |= {"/sitemap.xml": index(site.origin, "/part.xml"), "/files/1.xml": urlset(site.origin, "/")}
    assert audit(site).sitemap.right == 1
    assert found(site).get("invalid-sitemap") == expected
    assert len(site.asked("/robots.txt")) == 1


def test_a_sitemap_on_another_host_is_under_that_hosts_robots_txt(serve):
    site = serve(pages("/"))
    store = serve({"/s.xml": urlset(site.origin, "/"), "/robots.txt": plain("User-agent: *\nDisallow: /")})
    cli("audit", site.url, store.url + "s.xml", code=1)
    assert found(site)["invalid-sitemap"] == {store.url + "s.xml"}


def test_a_sitemap_on_another_host_covers_the_site_whose_robots_txt_names_it(serve):
    site = serve(pages("/"))
    store = serve({"/maps/s.xml": urlset(site.origin, "/")})
    site.answers["/robots.txt"] = plain(f"Sitemap: {store.url}maps/s.xml")
    assert audit(site, allow_host="127.0.0.1").sitemap.right == 1
    assert found(site) == {}


@pytest.mark.parametrize("line", ["/map.xml", "map.xml", "//{host}/map.xml"])
def test_a_relative_sitemap_line_is_an_error_but_is_read(serve, line):
    site = serve(pages("/"))
    site.answers["/robots.txt"] = plain("Sitemap: " + line.format(host=site.origin.removeprefix("http://")))
    site.answers["/map.xml"] = urlset(site.origin, "/")
    assert audit(site).sitemap.right == 1
    assert found(site) == {"invalid-sitemap": {"/robots.txt"}}


def test_warnings_about_a_sitemap_do_not_fail_it(serve):
    site = serve(hub(pages("/a")))
    site.answers["/robots.txt"] = plain(f"Sitemap: {site.url}maps/index.xml")
    site.answers["/maps/index.xml"] = index(site.origin, "/above.xml", "/maps/below/fine.xml")
    site.answers["/above.xml"] = urlset(site.origin, "/")
    site.answers["/maps/below/fine.xml"] = urlset(site.origin, "/a", a="1969-12-31T23:00Z")
    assert audit(site).exit_code == 0
    (warnings,) = findings(site, "audit.db").values()
    assert "in or below its index's folder" in warnings["/maps/index.xml"].detail
    assert "before 1970" in warnings["/maps/below/fine.xml"].detail
    assert "on another host" not in cli("check", site.url + "maps/index.xml").stdout


def test_check_warns_of_a_part_on_another_host(serve):
    store = serve({})
    site = serve({"/sitemap.xml": index(store.origin, "/1.xml")})
    store.answers["/1.xml"] = urlset(site.origin, "/")
    said = cli("check", site.url + "sitemap.xml", "--allow-host", "127.0.0.1").stdout
    assert "warning: a part on another host" in said


@cases(
    ("name", "namespaces", "code"),
    {
        "for news": ("latest.xml", NEWS, 0),
        "for news, with every extension": ("news.xml", f"{NEWS} {VIDEO}", 0),
        "for pages, with every extension": ("pages.xml", f"{NEWS} {VIDEO}", 1),
        "for pages": ("pages.xml", "", 1),
    },
)
def test_an_empty_sitemap(name, namespaces, code):
    Path(name).write_text(f"<urlset {NAMESPACE} {namespaces}></urlset>")
    assert ("it is empty" in cli("check", name, code=code).stdout) == bool(code)


def test_a_long_video_title_and_a_time_without_seconds_are_no_errors():
    fields = {
        "thumbnail_loc": "https://a.test/t",
        "title": "x" * 300,
        "description": "d",
        "player_loc": "https://a.test/p",
    }
    video = "".join(f"<video:{name}>{text}</video:{name}>" for name, text in fields.items())
    entry = f"<loc>https://a.test/</loc><lastmod>2024-03-09T14:20Z</lastmod><video:video>{video}</video:video>"
    Path("map.xml").write_text(f"<urlset {NAMESPACE} {VIDEO}><url>{entry}</url></urlset>")
    assert "0 errors, 0 warnings" in cli("check", "map.xml").stdout


def test_build_leaves_out_a_date_before_1970():
    Path("urls.csv").write_text("url,lastmod\nhttps://a.test/old,1952-07-04\nhttps://a.test/new,1970-01-02\n")
    assert "Left out the lastmod of 1 URL" in cli("build", "urls.csv").stderr
    assert [url.findtext("{*}lastmod") for url in urls_in().values()] == [None, "1970-01-02"]


@cases(
    ("in_sitemap", "on_pages", "expected"),
    {
        "the time of the build": (["2025-06-01T10:00:00Z"] * 4, ["2019-04-01"] * 4, 4),
        "a build that takes a while": ([f"2025-06-01T10:0{n}:00Z" for n in range(4)], ["2019-04-01"] * 4, 4),
        "but for one page of that day": (["2025-06-01"] * 4, ["2025-06-01", *["2019-04-01"] * 3], 3),
        "an edit of most pages": (["2025-06-01"] * 7, [*["2025-06-01"] * 4, *["2019-04-01"] * 3], 0),
        "dates that are merely later": ([f"2025-06-0{n}" for n in range(1, 7)], ["2019-04-01"] * 6, 0),
        "too few to tell": (["2025-06-01"] * 2, ["2019-04-01"] * 2, 0),
    },
)
def test_one_day_on_most_entries(serve, in_sitemap, on_pages, expected):
    answers = {f"/p{n}": modified(date) for n, date in enumerate(on_pages)}
    site = serve(hub(answers))
    dates = {path[1:]: date for path, date in zip(answers, in_sitemap, strict=True)}
    site.answers["/sitemap.xml"] = urlset(site.origin, "/", *answers, **dates)
    audit(site, entries_only=True)
    assert len(found(site).get("wrong-lastmod", ())) == expected


def test_markup_that_google_passes_over(serve):
    site = serve({})
    both = hreflang(en=site.url + "en", de=site.url + "de")
    site.answers |= hub(
        {
            "/late": html(head="<img src=/p.gif>" + canonical("/late"), text="late"),
            "/late-too": html(head=canonical("/late-too") + "<img src=/p.gif>" + canonical("/"), text="harmless"),
            "/twin": html(head=canonical(site.url.replace("http:", "https:") + "twin"), text="twin"),
            "/en": html(head=both, text="en"),
            "/de": html(head=hreflang(en="/en", de=site.url + "de"), text="de"),
            "/fr": html(head="<div></div>" + both, text="fr"),
            "/it": html(text="it", headers={"Link": '<//a.test/>; rel="alternate"; hreflang="es"'}),
        }
    )
    assert len(listed(site)) == 8
    assert urls_by_kind(site) == {"ignored-canonical": {"/late", "/twin"}, "dropped-hreflang": {"/de", "/fr", "/it"}}


def test_canonicals_on_the_public_url_are_right(serve):
    site = serve({"/": html(head=canonical("https://example.com/"), text="home")})
    cli("crawl", site.url, "--public-url", "https://example.com")
    assert urls_by_kind(site) == {}


@cases(
    ("first", "others", "are_later_pages"),
    {
        "in the path": ("/blog/", {"/blog/page/2/": "Blog - Page 2", "/blog/page/3/": "Blog - Page 3 of 9"}, True),
        "in the query": ("/blog?tag=a", {"/blog?tag=a&page=1": "Blog", "/blog?tag=a&page=2": "Blog"}, True),
        "by an offset": ("/topic?t=5", {"/topic?t=5&start=20": "Blog, 2", "/topic?t=5&start=40": "Blog, 3"}, True),
        "by a cursor": ("/blog", {"/blog?after=x7k": "Blog"}, True),
        "of comments": ("/post/", {"/post/comment-page-1/": "Blog", "/post/comment-page-2/": "Blog"}, True),
        "by a bare number": ("/post/", {"/post/2/": "Blog - Page 2", "/post/3/": "Blog - Page 3"}, True),
        "sequels": ("/film", {"/film-2": "Blog 2", "/film-3": "Blog", "/film/2": "Blog 2"}, False),
        "pages by their names": ("/cms", {"/cms?page=about": "About - Blog", "/cms/page/12": "Terms - Blog"}, False),
        "items from 1": ("/item/", {"/item/1": "Blog 1", "/item/2": "Blog 2", "/item/3": "Blog 3"}, False),
        "items from 2": ("/item/", {"/item/2": "Spade - Blog", "/item/3": "Rake - Blog"}, False),
        "items by a parameter": ("/view", {"/view?p=2": "Spade - Blog", "/view?p=3": "Rake - Blog"}, False),
        "numbered posts": ("/blog/", {"/blog/post-2": "Blog post 2", "/blog/post-3": "Blog post 3"}, False),
        "months": ("/2024/", {"/2024/10/": "Blog 2024/10", "/2024/11/": "Blog 2024/11"}, False),
        "pages by their ids": ("/cms", {"/cms?page=7": "About us", "/cms?page=8": "Prices"}, False),
        "without a first page": ("/blog/", {"/wiki/page/2/": "Blog"}, False),
    },
)
def test_later_pages_of_a_list_are_not_missing(serve, first, others, are_later_pages):
    site = serve({"/": titled("Home", first), first: titled("Blog", *others)})
    for path, title in others.items():
        words = " ".join(f"{word}-{path}" for word in ("only", "here", "stands", "this", "text"))
        site.answers[path] = html(head=f"<title>{title}</title>", text=f"<h1>{path}</h1><p>{words}</p>")
    site.answers["/sitemap.xml"] = urlset(site.origin, "/", first)
    score = audit(site, keep=".").sitemap
    assert (score.later_pages, score.missing) == ((len(others), 0) if are_later_pages else (0, len(others)))
    assert ("needs none" in cli("why", next(iter(others))).stdout) == are_later_pages


def test_a_list_needs_no_word_for_its_pages(serve):
    lists = ["/blog/list.html", "/blog/list-2.html", "/blog/list-3.html"]
    site = serve({"/": html(lists[0])})
    for number, path in enumerate(lists):
        posts = pages(*(f"/post/{number}{letter}" for letter in "abcdef"))
        cards = "".join(f'<li><a href="{post}">The story of {post}</a></li>' for post in posts)
        site.answers |= posts | {path: html(*lists, head="<title>Blog</title>", text=f"<ul>{cards}</ul>")}
    site.answers["/sitemap.xml"] = urlset(site.origin, *(site.answers.keys() - lists[1:]))
    score = audit(site).sitemap
    assert (score.later_pages, score.missing) == (2, 0)


def test_a_failing_sitemap_in_the_folder_is_the_one_to_blame(serve):
    site = serve({"/docs/": html(), "/docs/sitemap.xml": Answer(status=500)})
    audit(site, "/docs/", retries=0)
    assert found(site)["invalid-sitemap"] == {"/docs/sitemap.xml"}


@pytest.mark.parametrize("expected", ["/docs/sitemap.xml", "/sitemap.xml"])
def test_a_site_in_a_folder(serve, expected):
    site = serve({"/docs": moved("/docs/"), "/docs/": html(), "/docs/sitemap.xml": html(text="Welcome")})
    site.answers[expected] = urlset(site.origin, "/docs/")
    assert audit(site, "/docs").sitemap.files == [site.origin + expected]
    assert "invalid-sitemap" not in found(site)


@cases(
    ("name", "content"),
    {
        "a sitemap": ("out/map.xml", lambda root: urlset(root, "/", "/gone").body),
        "a table": ("urls.csv", lambda root: f"Address;Title\n{root}/;Home\n{root}/gone;Gone\n"),
        "text with paths": ("urls", lambda root: f"# ours\n{root}/\n/gone\n"),
    },
)
@pytest.mark.parametrize("names_the_site", [True, False])
def test_a_sitemap_or_list_on_disk(serve, name, content, names_the_site):
    site = serve(hub(pages("/a")))
    Path("out").mkdir()
    Path(name).write_text(content(site.origin))
    cli("audit", *[site.url] * names_the_site, name, code=1)
    assert found(site) == {"dead-entry": {"/gone"}, "missing-entry": {"/a"}}
    assert findings(site, "audit.db")["dead-entry"]["/gone"].sitemap == f"{name}:3"
    assert not site.asked("/sitemap.xml")
    assert "out/" not in report("audit.db")["dead-entry"]


def test_a_file_that_cannot_be_used_is_wrong_usage(serve):
    site = serve(pages("/"))
    assert "Cannot read map.xml: No such file" in cli("audit", site.url, "map.xml", code=2).stderr
    assert not site.log
    cli("audit", site.url, code=1)
    assert "Cannot read map.xml" in cli("resume", "--db", "audit.db", "--sitemap-file", "map.xml", code=2).stderr
    Path("empty.txt").touch()
    assert "empty.txt holds no URL" in cli("audit", site.url, "empty.txt", code=2).stderr
    Path("urls.jsonl").write_text('{"url": "/"}\n{"url": "mailto:a@b"}')
    assert "urls.jsonl, item 2" in cli("audit", site.url, "urls.jsonl", code=2).stderr


@pytest.mark.parametrize("text", ["example.com", "example.com/sitemap.xml", "localhost/map.xml", "localhost:80/a.xml"])
def test_a_url_without_a_scheme_is_no_file(text):
    assert not names_a_file(text)


def test_a_sitemap_given_on_the_public_url_is_fetched_from_there(serve):
    live = serve({})
    live.answers |= {"/sitemap.xml": index(live.origin, "/1.xml"), "/1.xml": urlset(live.origin, "/", "/dropped")}
    staging = serve({"/": html(), "/sitemap.xml": urlset(live.origin, "/")})
    cli("audit", staging.url, live.url + "sitemap.xml", "--public-url", live.origin, code=1)
    assert urls_by_kind(live, "audit.db") == {"dead-entry": {"/dropped"}}
    assert live.paths() == ["/sitemap.xml", "/1.xml"]
    cli("audit", staging.url, "--public-url", live.origin)
    assert len(live.paths()) == 2


def test_an_audit_speaks_of_itself_and_fits_80_columns(serve, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    tags = pages(*(f"/tag/{letter}/" for letter in "abcdefg"))
    site = serve(hub(tags | {"/a/rather/long/way/to/nowhere/at/all": Answer(status=500), "/tag/a/": html("/deep")}))
    site.answers["/sitemap.xml"] = urlset(site.origin, "/", "/deep")
    first = cli("audit", site.url, "--retries", "0", code=1)
    assert first.stdout.index("Dead entries") < first.stdout.index("Broken links") < first.stdout.index("/tag/*/ ×7")
    assert max(map(len, first.stdout.splitlines())) <= 80
    second = cli("audit", site.url, "--retries", "0", "--depth", "1", code=1)
    runs = [first, second, cli("status"), cli("findings"), cli("why", "/nowhere"), cli("why", "http://a.test/")]
    said = " ".join([*(run.stdout + run.stderr for run in runs), *report("audit.db").values()])
    assert re.findall(r".{0,20}(?<!-)\b(?:crawl|crawled|crawling|listed)\b.{0,20}", said, re.I) == []


def test_a_crawls_state_comes_before_an_audits(serve):
    site = serve(hub({"/gone": Answer(status=404)}))
    cli("audit", site.url, code=1)
    assert "invalid-sitemap" in cli("findings").stdout
    listed(site)
    assert "invalid-sitemap" not in cli("findings").stdout
