import gzip

import pytest
from sitemaps.samples import A, B, S, index, link, save, urlset
from sites import hub, moved, plain
from tools import cli

from crawler.sitemaps import reader, xml
from crawler.sitemaps.check import check_sitemap


def problems_in(content):
    save("s.xml", content)
    problems = []
    check_sitemap("s.xml", reader.open_file, problems.append)
    return [f"{problem.file}:{problem.line}: {problem.level}: {problem.message}" for problem in problems]


PROBLEMS = {
    "bare ampersand": (urlset(A, "<loc>a&b</loc>"), "3: error", "malformed"),
    "undefined entity": (urlset(A, "<loc>&nbsp;</loc>"), "3: error", "nbsp"),
    "junk before the root": ("Notice: oops\n" + urlset(A), "1: error", "malformed"),
    "declared Latin-1": (urlset(A).replace("UTF-8", "ISO-8859-1"), "1: error", "UTF-8"),
    "child without a namespace": (urlset(A + '<lastmod xmlns="">2020-01-01</lastmod>'), "2: error", "namespace"),
    "stray text": (urlset(A + "oops"), "2: error", "stray text"),
    "misplaced extension": (urlset(A + f"<image:loc>{S}/i</image:loc>"), "2: error", "does not belong"),
    "URL without a host": (urlset("\n<loc>https:///example.com/</loc>"), "3: error", "malformed"),
    "out of order": (urlset("<priority>1</priority>" + A), "2: warning", "order"),
    "cut off": (urlset(A)[:-4], "3: error", "malformed"),
    "late declaration": ("\n" + urlset(A), "1: error", "white space"),
    "wrong namespace": (urlset(A).replace("http://www.sitemaps", "https://www.sitemaps"), "1: error", "namespace"),
    "no entries": (urlset(), "1: error", "empty"),
    "UTF-16": (urlset(A).encode("utf-16"), "1: error", "its encoding is utf-16"),
    "text in a code page": (f"{S}/a\n{S}/é".encode("utf-8-sig") + b"\xe9", "2: error", "not UTF-8"),
    "HTML": ("<html><body><br>", "1: error", "not a sitemap"),
    "relative URL": (urlset(A, "<loc>/b</loc>"), "3: error", "absolute"),
    "space in a URL": (urlset(f"<loc>{S}/a b</loc>"), "2: error", "unescaped"),
    "no loc": (urlset("<lastmod>2020-01-01</lastmod>"), "2: error", "missing"),
    "time without a zone": (urlset(A + "\n<lastmod>2020-01-01T10:00:00</lastmod>"), "3: error", "lastmod"),
    "no such day": (urlset(A + "<lastmod>2020-02-30</lastmod>"), "2: error", "lastmod"),
    "future date": (urlset(A + "<lastmod>2999-01-01</lastmod>"), "2: warning", "future"),
    "priority with an exponent": (urlset(A + "<priority>1e-1</priority>"), "2: error", "priority"),
    "frequency in capitals": (urlset(A + "<changefreq>Daily</changefreq>"), "2: error", "changefreq"),
    "two locs": (urlset(A + B), "2: error", "repeated"),
    "duplicate URL": (urlset(A, B, A), "4: warning", "duplicate of the entry at s.xml:2"),
    "two hosts": (urlset(A, "<loc>https://example.org/</loc>"), "3: warning", "mixed hosts"),
    "bad hreflang": (urlset(A + link("english", "/a")), "2: error", "language tag"),
    "one-way hreflang": (urlset(A + link("en", "/a") + link("nl", "/b"), B), "2: error", "not returned"),
    "incomplete video": (
        urlset(A + "<video:video><video:title>T</video:title></video:video>"),
        "2: error",
        "thumbnail_loc",
    ),
    "bad line of text": (f"{S}/a\r\n\r\nnot a url", "3: error", "absolute"),
    "damaged gzip": (gzip.compress(urlset(A).encode())[:-9], "1: error", "gzip"),
    "absent part": (index("absent.xml"), "3: error", "cannot read the part"),
    "a part with the index's name": (index("forum/s.xml"), "3: error", "check the index by its URL"),
}


@pytest.mark.parametrize(("content", "place", "cause"), PROBLEMS.values(), ids=PROBLEMS)
def test_check_names_file_line_and_cause(content, place, cause):
    (problem,) = problems_in(content)
    assert problem.startswith(f"s.xml:{place}: ")
    assert cause in problem


def test_indexes_do_not_nest():
    save("inner.xml", index("a.xml"))
    (problem,) = problems_in(index("inner.xml"))
    assert problem.startswith("inner.xml:3: error")
    assert "do not nest" in problem


def test_check_counts_past_the_limits_and_past_line_65535():
    (problem,) = problems_in(urlset(*(f"\n<loc>{S}/{n}</loc>" for n in range(50_001))))
    assert problem.startswith(
        ("s.xml:100002: error: there are more than 50,000", "s.xml:100003: error: there are more")
    )


def test_check_follows_an_index_by_url(serve):
    site = serve(hub({"/old": moved("/index"), "/part.gz": plain(gzip.compress(urlset(A, A).encode()))}))
    site.answers["/index"] = plain(xml.index_document([(site.url + "part.gz", None)]))
    assert cli("check", site.url + "old").stdout.splitlines()[-1] == "2 URLs in 2 files: 0 errors, 1 warning."
    assert "not a sitemap" in cli("check", site.url, code=1).stdout
    assert "404" in cli("check", site.url + "absent", code=2).stderr
