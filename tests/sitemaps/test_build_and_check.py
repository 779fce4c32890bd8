import gzip
import io
import json
from pathlib import Path

import pytest
from sites import html, hub, moved, plain, web
from tools import cli, listed, urls_in

from crawler.api.lists import build
from crawler.config.options import OutputOptions
from crawler.errors import UsageError
from crawler.events import Observer
from crawler.sitemaps import document, reader, xml
from crawler.sitemaps.check import check_sitemap

S = "https://example.com"
TABLE = f"url,lastmod,priority\n{S}/é,2020-01-31,0.8\n{S}/b,,\n"
ROWS = [
    {"Loc": f"{S}/é", "lastmod": "2020-01-31", "priority": 0.8, "title": "x"},
    {"url": f"{S}/c", "listed": False},
    f"{S}/b",
]


def built(content):
    Path("list").write_bytes(content.encode() if isinstance(content, str) else content)
    build("list", OutputOptions(), Observer())
    return [[child.text for child in url] for url in urls_in().values()]


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        TABLE.encode("utf-8-sig"),
        TABLE.replace("\n", "\r").encode("cp1252"),
        TABLE.replace(",", "\t").encode("utf-16"),
        TABLE.encode("utf-16-le"),
        gzip.compress(TABLE.encode()),
        (
            'sep=;\r\nPages;;\r\n\r\n"Title";PRIORITY;Last Modified;Address\r\n"a;\r\nb";0,8;31.01.2020; '
            f"{S}/é\r\n;;;\r\n;;n/a;{S}/b\r\n"
        ),
        f"URLs\n\n{TABLE}",
        f'url,modified,priority,listed\n{S}/é,"Jan 31, 2020","0,8",TRUE\n{S}/c,,,FALSE\n{S}/b,,,true',
        json.dumps(ROWS, indent=2),
        json.dumps({"count": 3, "urls": ROWS, "next": None}),
        f"[Export]\nPage\n{TABLE}".replace("lastmod", "post_modified_gmt"),
        "\n\n".join(map(json.dumps, ROWS)),
    ],
    ids=range(13),
)
def test_lists_as_people_save_them(content):
    assert built(content) == [[f"{S}/%C3%A9", "2020-01-31", "0.8"], [f"{S}/b"]]


@pytest.mark.parametrize("start", ["", "URL\n", "# all pages\n\n", "My pages\n\nurl\n", "My pages\n\n"])
def test_a_plain_list_keeps_its_commas(start):
    assert built(f'{start}{S}/a,b;c\n  \n"{S}/d"\n') == [[f"{S}/a,b;c"], [f"{S}/d"]]


def test_json_lines_of_strings_are_unescaped():
    assert built(json.dumps(f"{S}/é") + "\n") == [[f"{S}/%C3%A9"]]


def test_images_in_one_cell_or_several():
    built(f'url,image1,image2\n{S}/,"{S}/a,1.png, {S}/b c.png",{S}/d.png')
    assert [image[0].text for image in urls_in()[f"{S}/"][1:]] == [f"{S}/a,1.png", f"{S}/b%20c.png", f"{S}/d.png"]


def test_a_long_json_array_is_streamed_and_its_items_are_counted():
    with pytest.raises(UsageError, match="item 9001"):
        built(json.dumps([*(f"{S}/{n}" for n in range(9000)), "wrong"], indent=0))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TABLE + f"{S}/c,01/02/2020,\n", "line 4: the date '01/02/2020' can be read in two ways"),
        (TABLE + f"{S}/c,,0,8\n", "ine 4.* more cells"),
        (TABLE + ",2020-01-01,\n", "line 4.*url"),
        (TABLE + f'"{S}/c,,\n{S}/d,,\n', "ine 4.* several lines"),
        (f"{S}/a\nexample.com/b\n", "line 2.*absolute"),
        (f"{S}/a,2020-01-31\n", "ine 1.* several columns"),
        (f'["{S}/a",\n "{S}/b" oops]', "item 3.*JSON"),
        (f'{{"url": "{S}/a"}}\n{{"url": "{S}/b"\n{{"url": "{S}/c"}}', "line 2.*JSON"),
        (f'{{"url": "{S}/a"}}\n{{"url": "{S}/a", "listed": "maybe"}}', "line 2.*listed"),
        *[
            (f"{S}/a{rest}\n", "line 1.* several columns")
            for rest in (",Home page", " # home", "?x=1;31.01.2020", ",daily")
        ],
        ("".join(f"{S}/{n},200\n" for n in range(3)), "line 1.* several columns"),
        (f"url,lastmod\n{S}/a;2020-01-31\n", "line 2.* not separated"),
        ("url\n/a\n", "line 2.*absolute"),
        (f"{S}/é\n".encode() + f"{S}/é".encode("cp1252"), "mix of encodings"),
        (b"PK\x03\x04", "workbook"),
        ("", "no entries"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_written(content, message):
    with pytest.raises(UsageError, match=message):
        built(content)
    assert not Path("sitemap.xml").exists()


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_an_export_builds_the_crawls_sitemap(serve, form):
    listed(serve(web(8) | {"/2": html(status=404), "/3": html(headers={"Last-Modified": "1 Jan 2020 10:00 GMT"})}))
    rows = cli("export", "--format", form).stdout
    assert cli("build", "-", "-o", "-", input=rows).stdout == Path("sitemap.xml").read_text()


def urlset(*urls):
    start = xml.URLSET_START.decode().replace("\n", " ")
    return "\n".join([start, *(f"<url>{url}</url>" for url in urls), "</urlset>"])


def index(*names):
    return xml.index_document([(f"{S}/{name}", None) for name in names])


def link(tag, path):
    return f'<xhtml:link rel="alternate" hreflang="{tag}" href="{S}{path}"/>'


A, B = f"<loc>{S}/a</loc>", f"<loc>{S}/b</loc>"


def problems_in(content):
    Path("s.xml").write_bytes(content.encode() if isinstance(content, str) else content)
    problems = []
    check_sitemap("s.xml", reader.open_file, problems.append)
    return [f"{problem.file}:{problem.line}: {problem.level}: {problem.message}" for problem in problems]


@pytest.mark.parametrize(
    ("content", "place", "cause"),
    [
        (urlset(A, "<loc>a&b</loc>"), "3: error", "malformed"),
        (urlset(A, "<loc>&nbsp;</loc>"), "3: error", "nbsp"),
        ("Notice: oops\n" + urlset(A), "1: error", "malformed"),
        (urlset(A).replace("UTF-8", "ISO-8859-1"), "1: error", "UTF-8"),
        (urlset(A + '<lastmod xmlns="">2020-01-01</lastmod>'), "2: error", "namespace"),
        (urlset(A + "oops"), "2: error", "stray text"),
        (urlset(A + f"<image:loc>{S}/i</image:loc>"), "2: error", "does not belong"),
        (urlset("\n<loc>https:///example.com/</loc>"), "3: error", "malformed"),
        (urlset("<priority>1</priority>" + A), "2: warning", "order"),
        (urlset(A)[:-4], "3: error", "malformed"),
        ("\n" + urlset(A), "1: error", "white space"),
        (urlset(A).replace("http://www.sitemaps", "https://www.sitemaps"), "1: error", "namespace"),
        (urlset(), "1: error", "empty"),
        ("<html><body><br>", "1: error", "not a sitemap"),
        (urlset(A, "<loc>/b</loc>"), "3: error", "absolute"),
        (urlset(f"<loc>{S}/a b</loc>"), "2: error", "unescaped"),
        (urlset("<lastmod>2020-01-01</lastmod>"), "2: error", "missing"),
        (urlset(A + "\n<lastmod>2020-01-01T10:00:00</lastmod>"), "3: error", "lastmod"),
        (urlset(A + "<lastmod>2020-02-30</lastmod>"), "2: error", "lastmod"),
        (urlset(A + "<lastmod>2999-01-01</lastmod>"), "2: warning", "future"),
        (urlset(A + "<priority>1e-1</priority>"), "2: error", "priority"),
        (urlset(A + "<changefreq>Daily</changefreq>"), "2: error", "changefreq"),
        (urlset(A + B), "2: error", "repeated"),
        (urlset(A, B, A), "4: warning", "duplicate of the entry at s.xml:2"),
        (urlset(A, "<loc>https://example.org/</loc>"), "3: warning", "mixed hosts"),
        (urlset(A + link("english", "/a")), "2: error", "language tag"),
        (urlset(A + link("en", "/a") + link("nl", "/b"), B), "2: error", "not returned"),
        (urlset(A + "<video:video><video:title>T</video:title></video:video>"), "2: error", "thumbnail_loc"),
        (f"{S}/a\r\n\r\nnot a url", "3: error", "absolute"),
        (gzip.compress(urlset(A).encode())[:-9], "1: error", "gzip"),
        (index("absent.xml"), "3: error", "cannot read the part"),
        (index("s.xml"), "3: error", "do not nest"),
    ],
    ids=range(32),
)
def test_check_names_file_line_and_cause(content, place, cause):
    (problem,) = problems_in(content)
    assert problem.startswith(f"s.xml:{place}: ")
    assert cause in problem


def test_check_counts_past_the_limits_and_past_line_65535():
    (problem,) = problems_in(urlset(*(f"\n<loc>{S}/{n}</loc>" for n in range(50_001))))
    assert problem.startswith(
        ("s.xml:100002: error: there are more than 50,000", "s.xml:100003: error: there are more")
    )


def test_the_reader_expands_no_entity_and_has_a_cap(monkeypatch):
    Path("secret").write_text(f"{S}/secret")
    hostile = (
        f'<!DOCTYPE urlset [<!ENTITY x SYSTEM "{Path("secret").absolute().as_uri()}">]><urlset><url><loc>&x;</loc>'
        "</url></urlset>"
    )
    with pytest.raises(reader.SitemapError, match="DOCTYPE"):
        list(reader.Document(io.BytesIO(hostile.encode())))
    monkeypatch.setattr(document, "MAX_READ_BYTES", 1 << 20)
    with pytest.raises(reader.SitemapError, match="more than 1 MB"):
        list(reader.Document(io.BytesIO(gzip.compress(b"\n" * 5_000_000))))


def test_a_remote_index_cannot_name_a_local_file(serve):
    Path("local.xml").write_text(urlset(A))
    site = serve(hub({"/index": plain(xml.index_document([("local.xml", None)]))}))
    with pytest.raises(ValueError, match=f"{site.url}local.xml: HTTP 404"):
        listed(site, from_sitemap=site.url + "index")


def test_check_follows_an_index_by_url(serve):
    site = serve(hub({"/old": moved("/index"), "/part.gz": plain(gzip.compress(urlset(A, A).encode()))}))
    site.answers["/index"] = plain(xml.index_document([(site.url + "part.gz", None)]))
    assert cli("check", site.url + "old").stdout.splitlines()[-1] == "2 URLs in 2 files: 0 errors, 1 warning."
    assert "not a sitemap" in cli("check", site.url, code=1).stdout
    assert "404" in cli("check", site.url + "absent", code=2).stderr
