"""What is new since earlier findings, and how findings are grouped for a reader."""

import csv
import io
import random
import re
from pathlib import Path

import pytest
from audits import urlset
from lxml import html as lxml_html
from sites import Answer, hreflang, html, hub, moved, pages
from tools import cases, cli, listed, seeds

from crawler.urls.forms import Form, family_of, shared_path


def new_rows(*flags, baseline="before.csv", code=0):
    said = cli("findings", "--baseline", baseline, *flags, code=code)
    rows = csv.DictReader(io.StringIO(said.stdout))
    return {(row["kind"], re.sub("^http://[^/]+", "", row["url"])) for row in rows}, said.stderr


def text_of(element):
    return " ".join(" ".join(element.itertext()).split())


@pytest.fixture
def site(serve):
    """Of three broken links, two have been fixed since the baseline, and one more has broken."""
    site = serve({"/": html("/open", "/fixed", "/unlinked", head=hreflang(**{"=é": "http://a.test/"}))})
    listed(site)
    cli("findings", "-o", "before.csv")
    cli("findings", "-o", "before.jsonl")
    site.answers |= {"/": html("/open", "/fixed", "/new", head=hreflang(**{"=é": "http://a.test/"})), **pages("/fixed")}
    site.answers["/open"] = Answer(status=410)
    listed(site)
    return site


@pytest.mark.parametrize("baseline", ["before.csv", "before.jsonl"])
def test_only_new_findings_are_written_and_judged(site, baseline):
    rows, said = new_rows("--fail-on", "broken-link", baseline=baseline, code=1)
    assert rows == {("broken-link", "/new")}
    assert "2 fixed, 1 new, 2 still open." in said
    assert "New findings that --fail-on names: 1 broken-link" in said
    new_rows("--fail-on", "dropped-hreflang", baseline=baseline)


def test_a_baseline_as_a_spreadsheet_saves_it(site):
    table = list(csv.reader(io.StringIO(Path("before.csv").read_text())))
    for encoding, delimiter in [("utf-8-sig", ","), ("cp1252", ";"), ("utf-16", "\t")]:
        with Path("saved.csv").open("w", encoding=encoding, newline="") as file:
            rows = [["March"], ["note", *table[0]], *(["", *row] for row in reversed(table[1:])), [""] * 9]
            csv.writer(file, delimiter=delimiter).writerows(rows)
        assert "2 fixed, 1 new, 2 still open." in new_rows(baseline="saved.csv")[1]


def test_a_file_that_is_no_baseline_is_refused_and_nothing_is_lost(site):
    cli("export", "-o", "export.csv")
    Path("cut.jsonl").write_text(Path("before.jsonl").read_text()[:-20])
    Path("other.csv").write_text("kind,url,detail\nbroken,/a,x\n")
    causes = {"export.csv": "no header with the columns", "cut.jsonl": "not one JSON", "other.csv": "unknown kind"}
    before = Path("before.csv").read_text()
    for name, cause in (causes | {"none.csv": "is not a file"}).items():
        assert cause in cli("findings", "--baseline", name, "-o", "before.csv", code=2).stderr
        assert cause in cli("report", "--baseline", name, code=2).stderr
    assert "only the new findings" in cli("findings", "--baseline", "before.csv", "-o", "before.csv", code=2).stderr
    assert Path("before.csv").read_text() == before


def test_the_report_leads_with_what_is_wrong_what_is_new_and_what_to_do(site):
    for _ in range(2):  # it knows its own file under any title
        cli("report", "--baseline", "before.csv", "--title", "Acme <b>March</b>")
    page = lxml_html.parse("report.html").getroot()
    assert page.findtext(".//title") == page.findtext(".//h1") == "Acme <b>March</b>"
    first = text_of(page.get_element_by_id("first"))
    assert first.startswith("3 things need fixing. Since the last crawl: 2 fixed, 1 new, 2 still open")
    assert "What to do first Broken links 2 1 new Visitors who" in first
    rows = [text_of(row) for row in page.xpath("//*[@id='broken-link']//tr[td]")]
    assert [row.partition(" HTTP")[0] for row in rows] == ["new /new", "/open"]
    assert re.findall(r"/\w+", text_of(page.get_element_by_id("fixed"))) == ["/fixed", "/unlinked"]
    page.get_element_by_id("for-developers").drop_tree()
    assert not re.search(r"--[a-z]|crawler [a-z]+\b(?<!traps)|broken-link", text_of(page.body))
    assert "Refused requests" not in text_of(page.body)


def faulty_site(serve, shuffle):
    answers = {
        "/gone": Answer(status=404),
        "/loop-a": moved("/loop-b"),
        "/loop-b": moved("/loop-a"),
        **{f"/same-{n}": html(text="same") for n in range(4)},
        **pages("/a/a/a/a", "/a/a/a/a/", "/missing"),
    }
    site = serve(hub(dict(shuffle(list(answers.items())))))
    site.answers["/sitemap.xml"] = urlset(site.origin, *shuffle(["/", "/gone", "/gone", "", "", "/same-1#top"]))
    return site


@seeds(5, quick=2)
def test_the_same_faults_on_another_origin_and_in_another_order_are_not_new(serve, seed, monkeypatch):
    monkeypatch.setattr("crawler.audit.findings.MAX_LISTED", 2)
    chance = random.Random(seed)
    for db in ("live.db", "audit.db"):
        cli("audit", faulty_site(serve, lambda items: chance.sample(items, len(items))).url, "--db", db, code=1)
    cli("findings", "--db", "live.db", "-o", "before.csv")
    rows, said = new_rows()
    assert rows == set()
    assert re.search(r" 0 fixed, 0 new, \d\d still open\.", said)


@cases(
    ("flags", "status"),
    {
        "entries alone": (["--entries-only"], 200),
        "a depth": (["--depth", "1"], 200),
        "an exclusion": (["--exclude", "/hub"], 200),
        "a page that fails": (["--retries", "0"], 500),
        "a page that is closed": ([], 403),
    },
)
def test_what_was_not_checked_again_is_not_called_fixed(serve, flags, status):
    site = serve({"/": html("/hub"), "/hub": html("/gone", "/missing", text="hub"), **pages("/missing")})
    site.answers["/sitemap.xml"] = urlset(site.origin, "/")
    cli("audit", site.url)
    cli("findings", "-o", "before.csv")
    site.answers["/hub"] = html("/gone", "/missing", text="hub", status=status)
    cli("audit", site.url, "--fresh", *flags)
    assert re.search(r" 0 fixed, \d new, 0 still open, 3 not checked again", new_rows()[1])


def test_a_group_of_duplicates_that_loses_its_first_page_is_still_open(serve):
    site = serve(hub(dict.fromkeys(["/a", "/b", "/c"], html(text="same"))))
    listed(site)
    cli("findings", "-o", "before.csv")
    site.answers["/a"] = html(text="its own")
    listed(site)
    assert "0 fixed, 0 new, 1 still open." in new_rows()[1]


def test_the_same_sitemap_on_disk_has_nothing_new(serve):
    live, staging = serve(pages("/")), serve(pages("/"))
    live.answers["/sitemap.xml"] = urlset(live.origin, "/", "/", "https://a.test/")
    cli("audit", live.url)
    cli("findings", "-o", "before.csv")
    Path("sitemap.xml").write_text(live.answers["/sitemap.xml"].body)
    cli("audit", staging.url, "sitemap.xml", "--public-url", live.origin, "--fresh")
    assert "0 fixed, 0 new, 2 still open." in new_rows()[1]


@pytest.mark.parametrize("on_disk", [True, False])
def test_a_copy_of_the_sitemap_does_not_fix_the_published_ones_place(serve, on_disk):
    live, staging = serve(pages("/")), serve(pages("/"))
    live.answers["/maps/all.xml"] = staging.answers["/maps/all.xml"] = urlset(live.origin, "/")
    cli("audit", live.url + "maps/all.xml")
    cli("findings", "-o", "before.csv")
    Path("all.xml").write_text(live.answers["/maps/all.xml"].body)
    copy = "all.xml" if on_disk else staging.url + "maps/all.xml"
    cli("audit", staging.url, copy, "--public-url", live.origin, "--fresh")
    assert "0 fixed, 0 new, 0 still open, 1 not checked again." in new_rows()[1]


def test_the_sites_of_a_job_are_compared_apart(serve):
    first, second = serve({"/": html("/gone")}), serve({"/": html("/a"), **pages("/a")})
    tables = (
        f'[[site]]\nurl = "{site.url}"\ndb = "{n}.db"\noutput = "s{n}.xml"\n' for n, site in enumerate([first, second])
    )
    Path("crawler.toml").write_text("".join(tables))
    cli("audit", code=1)
    cli("findings", "-o", "before.csv")
    second.answers["/"] = html("/a", "/gone")
    cli("audit", code=1)
    said = cli("findings", "--baseline", "before.csv")
    assert [row["url"] for row in csv.DictReader(io.StringIO(said.stdout))] == [second.url + "gone"]
    assert said.stderr.count(" 0 fixed") == 2


def test_a_new_row_is_shown_however_large_its_group(serve, monkeypatch):
    monkeypatch.setattr("crawler.report.html.MAX_ROWS", 6)
    old = [*(f"/tag/{n}/" for n in range(20)), *(f"/shop/{n}.html" for n in range(9)), "/lone"]
    site = serve({"/": html(*old)})
    listed(site)
    cli("findings", "-o", "before.csv")
    site.answers["/"] = html(*old, "/shop/x.html")
    listed(site)
    card = lxml_html.fromstring(cli("report", "--baseline", "before.csv", "-o", "-").stdout).get_element_by_id(
        "broken-link"
    )
    headings = [text_of(heading).removesuffix(" addresses of one form") for heading in card.iter("h4")]
    assert headings == ["/shop/*.html ×10 1 new", "/tag/*/ ×20", "Others ×1"]
    assert text_of(card.find(".//td")) == "new /shop/x.html"


@cases(
    ("paths", "expected"),
    {
        "a folder": (["/tag/rose/", "/tag/soil/"], "/tag/*/"),
        "a shared ending": (["/shop/a/reviews/", "/shop/b/reviews/"], "/shop/*/reviews/"),
        "numbers": (["/2023/post-1.html", "/2024/post-22.html", "/2024/post-3.html"], "/*/post-*.html"),
        "escapes": (["/w/%C3%A9", "/w/%C3%A8"], "/w/*"),
        "a query": (["/view?id=1&b", "/view?b=2&id=3"], "/view?b=*&id=*"),
    },
)
def test_the_form_of_a_group(paths, expected):
    (family,) = set(map(family_of, paths))
    shared = paths[0].partition("?")[0]
    for path in paths:
        shared = shared_path(shared, path.partition("?")[0])
    assert str(Form(shared, family.names)) == expected


def test_other_folders_depths_and_parameters_are_other_families():
    paths = ["/", "/a", "/a/", "/a.pdf", "/a?x=1", "/tag/a", "/shop/a", "/tag/a/b"]
    assert len(set(map(family_of, paths))) == len(paths)
