"""Auditing a site's own sitemap."""

import gzip
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from audits import NAMESPACE, audit, found, index, modified, urlset
from sites import NOINDEX, Answer, canonical, html, hub, moved, pages, plain, sequence, web
from tools import ROOT, cases, cli, findings, listed, report, slow

from crawler.audit.grades import is_outdated


@pytest.fixture
def site(serve):
    """Its sitemap has each kind of fault."""
    site = serve(
        {
            "/": html("/a", "/dated", "/forgotten"),
            "/dated": modified("2024-05-05"),
            "/moved": moved("/a"),
            "/hidden": html(head=NOINDEX),
            **pages("/a", "/forgotten", "/island"),
        }
    )
    entries = ("/", "/a", "/dated", "/island", "/gone", "/moved", "/hidden", "/secret")
    site.answers["/robots.txt"] = plain(f"User-agent: *\nDisallow: /secret\nSitemap: {site.url}index.xml # ours")
    site.answers["/index.xml"] = index(site.origin, "/pages.xml")
    site.answers["/pages.xml"] = urlset(site.origin, *entries, dated="2020-01-01")
    return site


WITHOUT_LINKS = {
    "dead-entry": {"/gone"},
    "redirected-entry": {"/moved"},
    "non-indexable-entry": {"/hidden", "/secret"},
    "wrong-lastmod": {"/dated"},
}
ALL = WITHOUT_LINKS | {"missing-entry": {"/forgotten"}, "orphan": {"/island"}}


def test_an_audit_from_start_to_report(site):
    said = cli("audit", site.url, code=1).stdout
    assert f"Dead entries: 1  (error dead-entry)\n  {site.url}gone  HTTP 404" in said
    assert said.endswith("4 of 8 entries are wrong. 1 page is missing. 4 errors, 3 warnings.\n")
    assert found(site) == ALL
    moved_entry = findings(site, "audit.db")["redirected-entry"]["/moved"]
    assert (moved_entry.related, moved_entry.sitemap) == ([site.url + "a"], site.url + "pages.xml:7")
    assert len(site.asked("/pages.xml")) == 1
    assert sorted(path.name for path in Path().iterdir()) == ["audit.db", "audit.db.lock"]
    assert "4 right" in report("audit.db")["verdict"]
    assert "4 wrong 1 dead, 1 redirected, 2 not indexable 1 missing" in report("audit.db")["verdict"]
    assert "That entry is dead" in cli("why", "/gone", "--db", "audit.db").stdout
    assert json.loads(cli("status", "--json", "--db", "audit.db").stdout)["last_run"]["exit"] == 1
    assert "add --db audit.db" in cli("resume", code=1).stderr


def test_entries_only_fetches_nothing_else_and_can_be_widened(site):
    site.answers["/moved"] = moved("/forgotten")
    audit(site, "/pages.xml", entries_only=True)
    assert found(site) == WITHOUT_LINKS
    assert site.asked("/forgotten") == []
    cli("resume", "--db", "audit.db", "--no-entries-only", code=1)
    assert found(site) == ALL
    assert len(site.asked("/a")) == 1


def test_a_second_audit_judges_the_site_as_it_is_now(site):
    site.etags = True
    audit(site)
    site.answers["/a"] = modified("2025-01-01")
    site.answers["/forgotten"] = Answer(status=500)
    site.answers["/pages.xml"] = urlset(
        site.origin, "/", "/a", "/dated", "/forgotten", a="2024-01-01", dated="2021-01-01"
    )
    audit(site)
    assert found(site)["wrong-lastmod"] == {"/a", "/dated"}
    assert found(site)["dead-entry"] == {"/forgotten"}
    assert "redirected-entry" not in found(site)
    assert site.asked("/dated")[-1].status == 304


def test_a_killed_audit_resumes_to_the_same_findings(serve, spawn):
    answers = web(120, wait=0.03)
    site = serve(answers)
    site.answers["/sitemap.xml"] = urlset(site.origin, *list(answers)[:100], "/gone")
    process = spawn("audit", site.url, "-w", "2")
    site.await_requests(40)
    process.kill()
    process.wait()
    cli("resume", "--db", "audit.db", "-w", "8", code=1)
    assert found(site) == {"dead-entry": {"/gone"}, "missing-entry": set(list(answers)[100:])}
    assert len(site.asked("/sitemap.xml")) == 1


def test_a_paused_audit_says_how_to_go_on(serve):
    site = serve(web(200, wait=0.1))
    assert "crawler resume --db audit.db" in cli("audit", site.url, "--time-limit", "0.5", code=3).stderr


def test_audits_and_crawls_keep_out_of_each_others_state(site):
    Path("crawler.toml").write_text(
        f'url = "{site.url}"\ndb = "job.db"\noutput = "no/such/folder/x.xml"\nimages = true'
    )
    cli("audit", code=1)
    assert found(site) == ALL
    Path("crawler.toml").unlink()
    for command in (
        ["crawl", site.url, "--fresh"],
        ["finalize"],
        ["submit", "--key", "12345678", "--endpoint", site.url],
    ):
        assert "never publishes" in cli(*command, "--db", "audit.db", code=1).stderr
    assert "writes no sitemap" in cli("resume", "--db", "audit.db", "-o", "x.xml", code=2).stderr
    listed(site)
    assert "holds a crawl" in cli("audit", site.url, "--db", "crawl.db", "--fresh", code=1).stderr
    cli("resume", "--entries-only", code=2)


def test_our_own_sitemap_passes(serve):
    site = serve(hub(pages("/a", "/caf%C3%A9?x=1&y=2") | {"/dated": modified("2024-05-05T23:30:00-08:00")}))
    listed(site)
    site.answers["/sitemap.xml"] = plain(Path("sitemap.xml").read_text(), "text/xml")
    done = cli("audit", site.url, "--quiet")
    assert (done.stdout, done.stderr, found(site)) == ("", "", {})


@cases(
    ("answer", "kind"),
    {
        "a server error": (Answer(status=503), "dead-entry"),
        "no answer": (Answer(wire=[]), "dead-entry"),
        "a meta refresh": (html(head='<meta http-equiv="refresh" content="0;url=/">'), "redirected-entry"),
        "a redirect elsewhere": (moved("https://example.com/"), "redirected-entry"),
        "another canonical": (html(head=canonical("/")), "non-indexable-entry"),
        "a canonical elsewhere": (html(head=canonical("https://example.com/")), "non-indexable-entry"),
        "a noindex header": (html(headers={"X-Robots-Tag": "noindex"}), "non-indexable-entry"),
        "a noindex document": (
            Answer("%PDF-", headers={"Content-Type": "application/pdf", "X-Robots-Tag": "noindex"}),
            "non-indexable-entry",
        ),
        "a document": (plain("%PDF-", "application/pdf"), None),
        "an image": (plain("GIF89a", "image/gif"), None),
        "one bad moment": (sequence(Answer(status=503), html()), None),
    },
)
def test_the_verdict_on_an_entry(serve, answer, kind):
    site = serve({"/": html(text="home"), "/x": answer})
    site.answers["/sitemap.xml"] = urlset(site.origin, "/", "/x")
    assert audit(site, entries_only=True).exit_code == (1 if kind else 0)
    assert found(site) == ({kind: {"/x"}} if kind else {})


def test_entries_are_judged_as_written(serve):
    site = serve(hub(pages("/a", "/b", "/caf%C3%A9")))
    twin = site.origin.replace("http:", "https:") + "/a"
    site.answers["/sitemap.xml"] = urlset(site.origin, site.origin, twin, "/b?utm_source=map", "/café", "/café")
    verdict = audit(site).sitemap
    assert found(site) == {"redirected-entry": {twin, "/b?utm_source=map"}, "sitemap-warning": {"/sitemap.xml"}}
    assert (verdict.right, verdict.wrong, verdict.missing) == (2, 2, 0)


def test_entries_that_were_not_checked_are_no_errors(serve):
    robots = plain("User-agent: *\nDisallow: /b\nUser-agent: Googlebot\nDisallow:")
    site = serve({"/": html(), "/robots.txt": robots})
    site.answers["/sitemap.xml"] = urlset(site.origin, "/", "/a", "/b", "https://example.com/c")
    conclusion = audit(site, exclude="/a$")
    assert (conclusion.exit_code, conclusion.sitemap.right, conclusion.sitemap.not_checked) == (0, 1, 3)


@cases(
    ("answer", "cause"),
    {
        "none": (Answer(status=404), "named in robots.txt, and this one cannot be read: HTTP 404"),
        "an error": (Answer(status=503), "HTTP 503"),
        "a loop": (moved("/sitemap.xml"), "never end"),
        "a page": (html(text="Welcome"), "not a sitemap"),
        "empty": (plain(""), "it is empty"),
        "cut off": (plain(f"<urlset {NAMESPACE}><url><loc>"), "malformed"),
        "damaged gzip": (plain(gzip.compress(b"x" * 99)[:15]), "gzip"),
        "binary": (plain(bytes(range(256))), "Line "),
        "of another site": (urlset("https://example.com", "/"), "the first is on https://example.com"),
    },
)
def test_an_unusable_sitemap_is_a_finding(serve, answer, cause):
    site = serve({"/": html(), "/sitemap.xml": answer})
    assert audit(site).exit_code == 1
    assert cause in findings(site, "audit.db")["invalid-sitemap"]["/sitemap.xml"].detail
    assert "invalid-sitemap" in report("audit.db")


def test_a_bad_file_hides_no_other_entry(serve):
    site = serve({"/": html(), "/robots.txt": plain("Sitemap: ftp://x/y\nSitemap: /index.xml\nsitemap:/feed")})
    site.answers["/index.xml"] = index(site.origin, "/dead.xml", "/sloppy.xml", "/nested.xml")
    site.answers["/sloppy.xml"] = plain("PHP Warning\n" + urlset(site.origin, "/gone?a=1&b=2").body)
    site.answers["/nested.xml"] = index(site.origin, "/deep.txt", "/deep-and-dead.xml")
    site.answers["/deep.txt"] = plain(site.url)
    site.answers["/feed"] = plain(f"<rss><channel><item><link>{site.url}old</link></item></channel></rss>")
    audit(site, ignore_robots=True)
    assert found(site) == {
        "invalid-sitemap": {"/robots.txt", "/index.xml", "/sloppy.xml", "/nested.xml", "/deep-and-dead.xml"},
        "dead-entry": {"/gone?a=1&b=2", "/old"},
    }


@pytest.mark.parametrize("kind", ["text/xml", "text/html"])
def test_a_sitemap_is_known_by_its_content_and_needs_no_start_page(serve, kind):
    site = serve(pages("/a"))
    site.answers["/map.php"] = plain(urlset(site.origin, "/a").body, kind)
    assert audit(site, "/map.php").sitemap.sentence == "1 of 1 entry is right. No page is missing."
    assert found(site) == {}


def test_a_start_page_and_a_sitemap_on_another_host(serve):
    site = serve({"/docs": html("/docs/a"), **pages("/docs/a")})
    store = serve({"/s.xml": urlset(site.origin, "/docs")})
    cli("audit", site.url + "docs", store.url + "s.xml", "--auth", "user:secret")
    assert found(site) == {"missing-entry": {"/docs/a"}, "sitemap-warning": {store.url + "s.xml"}}
    assert {request.headers["Authorization"] for request in store.log} == {None}


@cases(
    ("lastmod", "declared", "expected"),
    {
        "the next day": ("2024-05-04", "2024-05-05", True),
        "the same day": ("2024-05-05", "2024-05-05T23:00:00Z", False),
        "the same day in California": ("2024-05-05", "2024-05-06T07:00:00Z", False),
        "the same day in Sydney": ("2024-05-04T14:00:00Z", "2024-05-05", False),
        "a later lastmod": ("2025-01-01", "2024-05-05", False),
        "no lastmod": (None, "2024-05-05", False),
    },
)
def test_an_outdated_lastmod(lastmod, declared, expected):
    assert is_outdated(lastmod, declared) is expected


@pytest.mark.slow
@pytest.mark.parametrize(("link", "code"), [slow("/", 0), ("/gone.html", 1)])
def test_the_manuals_gate(serve, link, code):
    taken = serve({})
    taken.vanish()
    recipe = (ROOT / "examples/ci-gate.sh").read_text()
    Path("public").mkdir()
    files = {
        "index.html": html("https://example.com/a.html", text="home"),
        "a.html": html(link, text="about"),
        "robots.txt": plain("Sitemap: https://example.com/index.xml"),
        "index.xml": index("https://example.com", "/part.xml"),
        "part.xml": urlset("https://example.com", "/", "/a.html"),
    }
    for name, answer in files.items():
        Path("public", name).write_text(answer.body)
    # The proxy is dead, so a request for the live site could only fail.
    environment = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "https_proxy": "127.0.0.1:1",
    }
    script = recipe.replace("8000", str(taken.server_port))
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == code, done.stderr
    assert Path("findings.csv").read_text().count("broken-link") == code


def with_sitemap(site, *paths):
    site.answers["/sitemap.xml"] = urlset(site.origin, *paths)
    return site


@cases("limit", {"--depth": {"depth": 1}, "--max-pages": {"max_pages": 1, "workers": 1}})
def test_no_clean_bill_is_given_for_urls_that_were_not_fetched(serve, limit):
    site = with_sitemap(serve(hub(pages(*(f"/{n}" for n in range(30))))), "/")
    assert re.search(r"of those that were fetched; \d+ URLs are left", audit(site, **limit).sitemap.sentence)
    assert "unfetched, so there may be more" in cli("findings", "--db", "audit.db").stderr


def test_a_page_that_begins_to_fail_is_a_broken_link_and_not_missing(serve):
    site = with_sitemap(serve(hub(pages("/a"))), "/")
    audit(site)
    assert found(site) == {"missing-entry": {"/a"}}
    site.answers["/a"] = Answer(status=500)
    audit(site, retries=0)
    assert found(site) == {"broken-link": {"/a"}}


def test_entries_that_lead_nowhere_or_are_refused(serve):
    answers = {"/old": moved("/gone"), "/busy": Answer(status=429, headers={"Retry-After": "0"})}
    site = with_sitemap(serve(pages("/") | answers), "/", "/#/about", "/old", "/busy")
    assert audit(site, retries=0).sitemap.not_checked == 1
    redirected = findings(site, "audit.db")["redirected-entry"]
    assert "where it leads is not indexable" in redirected["/old"].detail
    assert "fragment" in redirected["/#/about"].detail


def test_resume_reads_a_sitemap_that_could_not_be_downloaded(serve):
    site = serve(hub(pages("/a")) | {"/part.xml": Answer(status=500)})
    site.answers |= {
        "/sitemap.xml": index(site.origin, "/first.xml", "/part.xml"),
        "/first.xml": urlset(site.origin, "/"),
    }
    assert "1 page is missing, or in a file that could not be read" in audit(site, retries=0).sitemap.sentence
    site.answers["/part.xml"] = urlset(site.origin, "/a")
    assert "2 of 2 entries are right. No page is missing." in cli("resume", "--db", "audit.db").stdout


def test_a_broken_home_page_does_not_stop_the_audit_of_a_given_sitemap(serve):
    site = with_sitemap(serve({"/": Answer(status=500)} | pages("/a")), "/", "/a")
    audit(site, "/sitemap.xml", retries=0)
    assert found(site) == {"dead-entry": {"/"}}


def test_an_orphan_names_a_page_that_may_hide_its_link(serve):
    site = with_sitemap(serve(hub({"/hub": Answer(status=500)}) | pages("/a")), "/", "/a")
    audit(site, "/robots.txt", retries=0)
    assert findings(site, "audit.db")["orphan"]["/a"].detail.endswith(f"could not be read, such as {site.url}hub")
