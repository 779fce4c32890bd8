import gzip

import pytest
from sitemaps.samples import A, B, S, index, link, save, urlset
from sites import hub, moved, plain
from tools import cases, cli

from crawler.cli.files import _ProblemPrinter
from crawler.sitemaps import reader, xml
from crawler.sitemaps.check import check_sitemap
from crawler.sitemaps.problems import Problem, Severity


def problems_in(content):
    save("s.xml", content)
    problems = []
    check_sitemap("s.xml", reader.open_file, problems.append)
    return [f"{problem.file}:{problem.line}: {problem.severity}: {problem.message}" for problem in problems]


def news(language="en", date="2024-01-31"):
    publication = f"<name>N</name><language>{language}</language>"
    inside = f"<publication>{publication}</publication><publication_date>{date}</publication_date><title>T</title>"
    return f'<news xmlns="{xml.EXTENSIONS["news"]}">{inside}</news>'


def video(file=f"{S}/v.mp4", more=""):
    inside = f"<thumbnail_loc>{S}/t</thumbnail_loc><title>T</title><description>D</description>"
    return f'<video xmlns="{xml.EXTENSIONS["video"]}">{inside}<content_loc>{file}</content_loc>{more}</video>'


def feed(date):
    return f"<rss><channel>\n<item><link>{S}/a</link><pubDate>{date}</pubDate></item></channel></rss>"


PROBLEMS = {
    "a feed's bad date": (feed("yesterday"), "2: error", "'yesterday' is not a date"),
    "a feed's date to come": (feed("Thu, 01 Jan 2099 10:00:00 GMT"), "2: warning", "in the future"),
    "a video that is the page": (urlset(A + video(f"{S}/a")), "2: error", "content_loc must not be the page"),
    "a player that is the page": (urlset(A + video(more=f"<player_loc>{S}/a</player_loc>")), "2: error", "player_loc"),
    "a duration in words": (urlset(A + video(more="<duration>long</duration>")), "2: error", "whole number"),
    "neither yes nor no": (urlset(A + video(more="<live>maybe</live>")), "2: error", "yes or no"),
    "a bad news language": (urlset(A + news("english")), "2: error", "ISO 639"),
    "a news date without a zone": (urlset(A + news(date="2024-01-31T09:00")), "2: error", "publication_date"),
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
    "HTML": ("<html><body><br>", "1: error", "not a sitemap: it is an HTML page"),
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
    site = serve(hub({"/old": moved("/index")}))
    site.answers["/part.gz"] = plain(gzip.compress(urlset(A, A).replace(S, site.origin).encode()))
    site.answers["/index"] = plain(xml.index_document([(site.url + "part.gz", None)]))
    assert cli("check", site.url + "old").stdout.splitlines()[-1] == "2 URLs in 2 files: 0 errors, 1 warning."
    assert "not a sitemap" in cli("check", site.url, code=1).stdout
    assert "404" in cli("check", site.url + "absent", code=2).stderr


@cases(
    "content",
    {
        "a news date without seconds": urlset(A + news(date="2024-01-31T09:00+01:00")),
        "an app's screen": urlset(A + '<xhtml:link rel="alternate" href="android-app://com.example/https/a"/>'),
        "a video": urlset(A + video()),
        "RSS": f'<rss version="2.0"><channel><link>{S}/</link><item><link>{S}/a</link></item></channel></rss>',
        "a feed's date": feed("Fri, 31 Jan 2020 10:00:00 +0100"),
        "Atom": f'<feed xmlns="http://www.w3.org/2005/Atom"><entry><link href="{S}/a"/></entry></feed>',
    },
)
def test_what_search_engines_accept(content):
    assert problems_in(content) == []


def test_a_fetched_sitemap_covers_its_own_host_and_folder(serve):
    def warnings(path):
        return [line for line in cli("check", site.origin + path).stdout.splitlines() if ": warning: " in line]

    site = serve({"/old/map.txt": moved("/map.txt")})
    inside = plain(f"{site.url}shop/a\n{site.url}blog/a\n{site.url}blog/b")
    site.answers |= {"/map.txt": inside, "/shop/map.txt": inside, "/other.txt": plain(f"{site.url}a\n{S}/a\n{S}/b")}
    assert warnings("/map.txt") == warnings("/old/map.txt") == []
    (folder,) = warnings("/shop/map.txt")
    assert f":2: warning: URLs outside the sitemap's folder {site.url}shop/ " in folder
    (host,) = warnings("/other.txt")
    assert ":2: warning: mixed hosts: URLs on another host" in host
    site.answers["/robots.txt"] = plain(f"Sitemap: {site.url}shop/map.txt")
    assert warnings("/shop/map.txt") == []


def test_warnings_of_endless_kinds_hide_no_error(capsys):
    printer = _ProblemPrinter()
    for length in range(1, 1000):
        printer.add(Problem("s.xml", 1, Severity.WARNING, "w" * length))
    printer.add(Problem("s.xml", 2, Severity.ERROR, "the last"))
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) < 500
    assert lines[-1] == "s.xml:2: error: the last"


def test_one_repeated_problem_hides_no_other():
    spaced = (f"<loc>{S}/{name} it's {name}</loc>" for name in "abcdefg")
    reordered = (f"<priority>1</priority><loc>{S}/{n}</loc>" for n in range(1500))
    save("s.xml", urlset(*reordered, *spaced, A, A))
    lines = cli("check", "s.xml", code=1).stdout.splitlines()
    assert len(lines) == 5 + 5 + 1 + 3
    assert "duplicate" in lines[10]
    assert lines[11] == "And 1,495 more warnings like: <loc> is out of the schema's order"
    assert lines[12].startswith("And 2 more errors like: the URL")
    assert len(cli("check", "s.xml", "--all", code=1).stdout.splitlines()) == 1509
