"""A job of several sites."""

import csv
import io
import json
import math
import re
import time
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from prometheus_client.parser import text_string_to_metric_families
from sites import NOINDEX, Answer, canonical, hreflang, html, hub, moved, pages, plain, web
from tools import cases, cli, report, urls_in

import crawler
from crawler.api.shares import LEAST, first_share
from storage.database import writing

BAD_DEPLOY = html(head=NOINDEX)


def write_job(top="", own=None, **sites):
    tables = [
        f'[[site]]\nurl = "{getattr(site, "url", site)}"\ndb = "{name}.db"\noutput = "{name}/sitemap.xml"\n'
        + (own or {}).get(name, "")
        for name, site in sites.items()
    ]
    Path("crawler.toml").write_text("\n".join([top, *tables]))


def alternates(name, site):
    """By path, the published URL of each tag."""
    return {
        path: {link.get("hreflang"): link.get("href") for link in url.iter("{*}link")}
        for path, url in urls_in(f"{name}/sitemap.xml", site.origin).items()
    }


def with_tag(tag, name, site):
    return {path for path, links in alternates(name, site).items() if tag in links}


def statuses(*flags):
    return json.loads(cli("status", "--json", *flags).stdout)


def metrics(*flags):
    families = list(text_string_to_metric_families(cli("status", "--format", "prometheus", *flags).stdout))
    assert {family.type for family in families} == {"gauge"}
    return {
        family.name.removeprefix("sitemap_crawl_"): {sample.labels["site"]: sample.value for sample in family.samples}
        for family in families
    }


class Countries:
    def __init__(self, serve, paths):
        self.paths = paths
        self.en = serve({})
        self.de = serve({})
        for site in (self.en, self.de):
            site.answers = hub({path: self.page(site, path) for path in paths})
        write_job(en=self.en, de=self.de)

    def page(self, site, path, head=""):
        tags = hreflang(en=self.en.origin + path, de=self.de.origin + path)
        return html(head=tags + head, text=f"{'about' if site is self.en else 'über'} {path}")


@pytest.fixture
def both(serve):
    return Countries(serve, [f"/page-{letter}" for letter in "abcdefgh"])


def test_an_alternate_on_another_site_is_verified_by_the_same_rule(both):
    en, de = both.en, both.de
    de.answers |= {
        "/page-b": Answer(status=404),
        "/page-c": both.page(de, "/page-c", NOINDEX),
        "/page-d": html(text="one way"),
        "/page-e": both.page(de, "/page-e", canonical("/page-a")),
        "/page-f": moved("/neu"),
        "/neu": html(head=hreflang(en=f"{en.url}page-f", de="/neu"), text="neu"),
        "/robots.txt": plain("User-agent: *\nDisallow: /page-g"),
    }
    assert "could not be checked" not in cli("crawl").stderr
    assert with_tag("de", "en", en) == {"/page-a", "/page-f", "/page-h"}
    assert (
        alternates("en", en)["/page-f"]
        == alternates("de", de)["/neu"]
        == {"en": f"{en.url}page-f", "de": f"{de.url}neu"}
    )
    rows = [row for row in csv.DictReader(io.StringIO(cli("findings").stdout)) if row["kind"] == "dropped-hreflang"]
    assert {row["related"] for row in rows if "relative" not in row["detail"]} == {
        f"{de.url}page-{letter}" for letter in "bcdeg"
    }
    assert f"{de.url}page-b is dropped" in cli("why", f"{en.url}page-b").stdout
    exported = {row["url"]: row for row in map(json.loads, cli("export", "--format", "jsonl").stdout.splitlines())}
    assert (exported[f"{en.url}page-b"]["alternate"], exported[f"{de.url}page-b"]["status"]) == ({}, 404)


@cases("order", {"named by an earlier site": ("en", "de"), "named by a later site": ("de", "en")})
@cases("flags", {"whole": [], "on a budget": ["--budget", 1000]})
def test_an_alternate_that_its_own_site_does_not_link_to_is_fetched(both, order, flags):
    write_job(**{name: getattr(both, name) for name in order})
    both.de.answers["/"] = html(*both.paths[2:])
    del both.de.answers["/page-a"]
    for _night in range(3):
        cli("crawl", *flags)
        assert with_tag("de", "en", both.en) == with_tag("en", "de", both.de) == set(both.paths[1:])
    assert "No path of links leads here" in cli("why", f"{both.de.url}page-b").stdout


@cases("flags", {"whole": [], "on a budget": ["--budget", 1000]})
def test_a_new_alternate_of_a_later_site_is_checked_the_same_night(both, flags):
    cli("crawl")
    both.de.answers |= {"/": html(*both.paths, "/new"), "/new": both.page(both.de, "/new")}
    both.en.log.clear()
    cli("crawl", *flags)
    assert (alternates("de", both.de)["/new"], both.en.paths().count("/page-a")) == ({}, 1)


def test_pages_that_no_site_links_to_do_not_keep_each_other_listed(both):
    cli("crawl")
    for site in (both.en, both.de):
        site.answers["/"] = html(*both.paths[1:])
    cli("crawl")
    cli("crawl")
    assert set(alternates("en", both.en)) == set(alternates("de", both.de)) == {"/", *both.paths[1:]}


@pytest.mark.slow
def test_hreflang_does_not_make_pages_of_an_endless_calendar(both):
    def month(request):
        if not (match := re.fullmatch(r"/cal/(\d+)/(\d+)", request.path)):
            return Answer(status=404)
        year, number = divmod(int(match[1]) * 12 + int(match[2]), 12)
        tags = hreflang(en=both.en.origin + request.path, de=both.de.origin + request.path)
        links = f'<a href="/cal/{year}/{number + 1}">Next</a>'
        return Answer(f"<head><title>Calendar</title>{tags}</head><p>No events</p>{links}")

    for site in (both.en, both.de):
        site.fallback = month
        site.answers["/"] = html(*both.paths, "/cal/2026/1")
    for _night in range(3):
        cli("crawl")
        assert [status["listed"] for status in statuses()] == [10, 10]
        assert max(status["fetched"] for status in statuses()) < 150


@pytest.mark.slow
def test_a_rolling_crawl_gets_to_an_alternate_that_is_not_linked(serve):
    both = Countries(serve, [f"/page-{number}" for number in range(40)])
    cli("crawl")
    both.en.answers["/"] = html(*both.paths, "/new")
    both.en.answers["/new"] = both.page(both.en, "/new")
    cli("crawl", "--budget", 40)
    cli("crawl", "--budget", 40)
    assert alternates("en", both.en)["/new"] == {}


def test_one_that_is_not_fetched_stays_as_declared_and_is_counted(both):
    write_job(own={"de": "depth = 1"}, en=both.en, de=both.de)
    said = cli("crawl").stderr
    assert with_tag("de", "en", both.en) == set(both.paths)
    assert f"8 alternates could not be checked (8 on {both.de.origin.removeprefix('http://')})" in said
    assert both.de.paths().count("/page-a") == 0


def test_a_crawl_and_an_audit_of_one_site_say_how_to_have_the_others_checked(both):
    Path("crawler.toml").unlink()
    advice = "8 alternates could not be checked"
    said = cli("crawl", both.en.url).stderr
    both.en.answers["/sitemap.xml"] = plain(Path("sitemap.xml").read_text(), "application/xml")
    assert advice in said and "[[site]]" in said
    assert advice in cli("audit", both.en.url).stdout
    assert advice in report("audit.db")["unchecked-alternates"]
    assert "kept as declared" in cli("why", "/page-a").stdout
    assert both.de.log == []


def test_an_audit_covers_every_site_and_their_alternates(both):
    for site in (both.en, both.de):
        site.answers["/sitemap.xml"] = plain("\n".join(site.origin + path for path in site.answers))
    Path("crawler.toml").write_text(f'[[site]]\nurl = "{both.de.url}"\n[[site]]\nurl = "{both.en.url}"')
    both.de.answers["/page-a"] = Answer(status=404)
    said = cli("audit", code=1).stdout
    assert "Faulty hreflang: 1" in said
    assert (
        f"{both.de.origin}: 1 of 9 entries is wrong" in said and f"{both.en.origin}: 9 of 9 entries are right" in said
    )
    found = cli("findings", "--db", "audit.db").stdout
    assert "dead-entry" in found and "dropped-hreflang" in found
    assert "Faulty hreflang" in cli("report", "--db", "audit.db", "--site", both.en.url, "-o", "-").stdout


def test_an_audit_checks_the_alternates_that_only_a_sitemap_declares(serve):
    en, de = serve(hub(pages("/a"))), serve(hub({}))
    entry = {"url": f"{en.url}a", "lang": "en", "alternate": {"de": f"{de.url}gone"}}
    sitemap = crawler.sitemap([en.url, entry])
    sitemap.remove(sitemap[-1])
    en.answers["/sitemap.xml"] = plain(etree.tostring(sitemap).decode(), "application/xml")
    de.answers["/sitemap.xml"] = plain(de.url)
    assert "1 alternate could not be checked" in cli("audit", en.url).stdout
    write_job(en=en, de=de)
    assert "Faulty hreflang: 1" in cli("audit").stdout


def test_the_tags_of_a_refused_run_count_for_nothing(both):
    cli("crawl")
    before = Path("en/sitemap.xml").read_bytes()
    both.de.answers |= dict.fromkeys(both.paths[1:], Answer(status=404)) | {"/page-a": html(text="no tags")}
    cli("crawl", code=4)
    assert Path("en/sitemap.xml").read_bytes() == before


@pytest.mark.slow
def test_a_page_in_doubt_keeps_its_alternates(serve):
    both = Countries(serve, [f"/page-{number}" for number in range(60)])
    cli("crawl")
    good = dict(both.de.answers)
    both.de.answers |= {path: both.page(both.de, path, NOINDEX) for path in both.paths}
    cli("crawl", code=4)
    both.de.answers = good
    assert "In doubt" in cli("crawl", "--budget", 40).stderr
    assert with_tag("en", "de", both.de) == with_tag("de", "en", both.en) == set(both.paths)


def test_a_site_that_another_run_holds_still_verifies_alternates(both):
    both.de.answers["/page-a"] = Answer(status=404)
    cli("crawl")
    with writing(Path("de.db"), lambda *_: None):
        cli("crawl", code=5)
    assert with_tag("de", "en", both.en) == set(both.paths[1:])


def test_a_job_that_was_stopped_goes_on_where_it_was(serve, spawn):
    first, second, third = serve(web(5)), serve(web(40, wait=0.05)), serve(web(5))
    write_job(first=first, second=second, third=third)
    process = spawn("crawl", "-w", 1)
    second.await_requests(5)
    process.terminate()
    assert "the same command continues" in process.communicate(timeout=30)[1]
    first.log.clear()
    cli("crawl")
    assert (first.log, [status["listed"] for status in statuses()]) == ([], [5, 40, 5])
    cli("crawl")
    assert len(first.paths()) >= 5


def test_what_later_sites_leave_of_a_budget_goes_back_to_the_first(serve):
    big, small = serve(web(300)), serve(web(3))
    write_job("budget = 200", big=big, small=small)
    cli("crawl")
    assert 185 <= len(big.log) + len(small.log) <= 200


def test_a_bad_deploy_on_one_site_changes_no_other_sitemap(both):
    cli("crawl")
    before = {name: Path(name, "sitemap.xml").read_bytes() for name in ("en", "de")}
    both.de.answers |= dict.fromkeys(both.paths, BAD_DEPLOY)
    said = cli("crawl", code=4).stderr
    assert {name: Path(name, "sitemap.xml").read_bytes() for name in before} == before
    assert [status["last_run"]["exit"] for status in statuses()] == [0, 4]
    assert f"{both.de.origin}: Not published" in said
    cli(*said.splitlines()[-1].split()[1:])
    cli("finalize", "--site", both.en.origin)
    assert with_tag("de", "en", both.en) == set()


def test_one_picked_site_is_still_verified_against_the_others(both):
    both.de.answers["/page-a"] = Answer(status=404)
    cli("crawl")
    both.de.log.clear()
    for flags in (["--site", both.en.origin], [both.en.url], ["--db", "en.db"]):
        cli("crawl", *flags)
        assert (with_tag("de", "en", both.en), both.de.log) == (set(both.paths[1:]), [])
    assert statuses("--site", both.de.url)["site"] == both.de.origin


def test_several_sites_may_be_picked(serve):
    a, b, c = serve(web(2)), serve(web(3)), serve(web(4))
    write_job(a=a, b=b, c=c)
    flags = ["--site", c.url, "--site", a.url]
    cli("crawl", *flags)
    assert ([status["listed"] for status in statuses(*flags)], b.log) == ([2, 4], [])
    assert "are two sites" in cli("crawl", a.url, "--site", b.url, code=2).stderr


def test_sites_may_be_folders_of_one_host(serve):
    def page(path, language):
        return html(head=hreflang(en=f"/en/{path}", de=f"/de/{path}"), text=f"{language} {path}")

    answers = {f"/{language}/{path}": page(path, language) for language in ("en", "de") for path in "ab"}
    site = serve(answers | {"/en/": html("a", "b"), "/de/": html("a", "b"), "/de/b": Answer(status=404)})
    write_job("no-parent = true", en=f"{site.url}en/", de=f"{site.url}de/")
    cli("crawl")
    assert (with_tag("de", "en", site), with_tag("en", "de", site)) == ({"/en/a"}, {"/de/a"})
    assert metrics()["listed_urls"] == {f"{site.url}en/": 3, f"{site.url}de/": 2}
    assert statuses("--site", f"{site.url}de")["listed"] == 2
    assert "could be any of" in cli("crawl", "--site", site.url, code=2).stderr
    assert "Not listed" not in cli("why", "/de/a").stdout


def test_an_export_has_a_url_of_a_shared_host_from_the_site_that_it_belongs_to(serve):
    site = serve(pages("/en/a", "/de/a") | {"/en/": html("a", "/de/a", "/de/gone", "/shop"), "/de/": html("a", "gone")})
    write_job("no-parent = true", en=f"{site.url}en/", de=f"{site.url}de/")
    cli("crawl")

    def reasons(path, *flags):
        rows = csv.DictReader(io.StringIO(cli("export", *flags).stdout))
        return [row["reason"] for row in rows if row["url"] == site.origin + path]

    assert (reasons("/de/a"), reasons("/de/gone"), reasons("/shop")) == ([""], ["http-error"], ["excluded"])
    assert reasons("/de/a", "--site", f"{site.url}en/") == ["excluded"]


def test_a_staging_copy_is_known_by_its_public_url(serve):
    tags = hreflang(en="https://example.com/a", de="https://example.de/a")
    en = serve(hub({"/a": html(head=tags, text="en")}))
    de = serve(hub({"/a": html(head=tags + NOINDEX)}))
    write_job(own={"en": 'public-url = "https://example.com"', "de": 'public-url = "https://example.de"'}, en=en, de=de)
    cli("crawl")
    assert "example.de" not in Path("en/sitemap.xml").read_text()
    assert "noindex" in cli("why", "https://example.de/a").stdout


def test_the_exit_code_is_the_gravest_and_no_failure_stops_another_site(serve):
    sites = {name: serve(hub(pages(*(f"/{letter}" for letter in "abcdefgh")))) for name in ("a", "b", "c", "d")}
    write_job("retries = 0", **sites)
    cli("crawl")
    write_job("retries = 0", own={"a": "time-limit = 0"}, **sites)
    assert f"crawler resume --site {sites['a'].origin}" in cli("crawl", code=3).stderr
    sites["b"].answers |= dict.fromkeys(list(sites["b"].answers)[1:], BAD_DEPLOY)
    cli("crawl", code=4)
    sites["c"].vanish()
    sites["d"].answers = hub(pages(*(f"/{letter}" for letter in "abcdefghi")))
    said = cli("crawl", "-q", code=1).stderr
    assert [site.origin in said for site in sites.values()] == [True, True, True, False]
    assert list(metrics()["last_run_exit_code"].values()) == [3, 4, 1, 0]
    assert len(urls_in("d/sitemap.xml")) == 10


def test_a_budget_is_shared_by_size_and_a_sites_own_is_not(serve):
    big, small, apart = serve(web(300)), serve(web(100)), serve(web(100))
    write_job(own={"apart": "budget = 30"}, big=big, apart=apart, small=small)
    cli("crawl", "--budget", 10_000)
    write_job("budget = 120", own={"apart": "budget = 30"}, big=big, apart=apart, small=small)
    for site in (big, small, apart):
        site.log.clear()
    cli("crawl")
    assert 110 <= len(big.log) + len(small.log) <= 120
    assert (78 <= len(big.log) <= 85, 24 <= len(apart.log) <= 30) == (True, True)


@pytest.mark.slow
def test_a_time_limit_is_shared_and_resume_goes_on_with_all(serve):
    sites = {name: serve(web(60, wait=0.05)) for name in "ab"}
    write_job(**sites)
    cli("crawl", "--time-limit", 1.5, "-w", 1, code=3)
    assert [0 < len(site.paths()) < 25 for site in sites.values()] == [True, True]
    cli("resume", "-w", 16)
    assert [status["listed"] for status in statuses()] == [60, 60]


def test_one_rate_holds_for_all(serve):
    sites = {name: serve(web(2)) for name in "abc"}
    write_job("rate = 10", **sites)
    cli("crawl")
    assert all(after.log[0].at - before.log[-1].at > 0.09 for before, after in pairwise(sites.values()))


@given(st.floats(0, 1e7), st.lists(st.integers(0, 10**7), min_size=1, max_size=20))
def test_shares_add_up_and_starve_no_site(amount, sizes):
    shares = []
    for turn in range(len(sizes)):
        shares.append(first_share(amount - sum(shares), sizes[turn:]))
    assert math.isclose(sum(shares), amount, abs_tol=1e-6)
    assert min(shares) >= min(LEAST, amount / len(sizes)) - 1e-6


def test_a_sites_credentials_go_to_no_other(serve):
    a, b = serve(web(1)), serve(web(1))
    write_job('header = "X-Job: 1"', own={"a": 'header = "Cookie: a=1"'}, a=a.url.replace("//", "//ann:pw@"), b=b)
    said = cli("crawl").stderr + cli("resume").stderr
    sent = [{name in site.log[-1].headers for name in ("Cookie", "Authorization")} for site in (a, b)]
    assert (sent, a.log[-1].headers["X-Job"], b.log[-1].headers["X-Job"]) == ([{True}, {False}], "1", "1")
    assert "pw@" not in said


A = '[[site]]\nurl = "http://127.0.0.1:9/"\n'
B = '[[site]]\nurl = "http://127.0.0.1:19/"\n'
APART = f'{A}db = "a.db"\noutput = "a.xml"\n{B}db = "b.db"\noutput = "b.xml"\n'


@cases(
    ("config", "arguments", "message"),
    {
        "one db": (f'{A}output = "a.xml"\n{B}', ["crawl"], "its own db"),
        "one db in two spellings": (APART.replace('"b.db"', '"x/../a.db"'), ["resume"], "its own db"),
        "one output": (APART.replace('"b.xml"', '"a.xml"\ngzip = true'), ["crawl"], "its own output"),
        "one output by a flag": (APART, ["finalize", "-o", "x.xml"], "its own output"),
        "one url": (A + A, ["crawl"], "Two [[site]] tables"),
        "no url": (f'{A}[[site]]\ndb = "b.db"', ["crawl"], "[[site]] 2: url is missing"),
        "a url outside": (f'url = "http://127.0.0.1:9/"\n{B}', ["crawl"], "outside the [[site]] tables"),
        "single brackets": (A.replace("[[site]]", "[site]"), ["crawl"], "the line [[site]]"),
        "a misspelt key": (f"{A}{B}exlude = 'a'", ["crawl"], "[[site]] 2: exlude is not an option"),
        "an unknown site": (APART, ["status", "--site", "example.com"], "Its sites are http://127.0.0.1:9, "),
        "an unknown start URL": (APART, ["crawl", "http://127.0.0.1:29/"], "not a site of the config file"),
        "no tables": ("", ["crawl", "--site", "http://127.0.0.1:9/"], "no [[site]] table"),
        "a report of all": (APART, ["report"], "Add --site"),
    },
)
def test_a_wrong_job_is_refused_before_any_work(config, arguments, message):
    Path("crawler.toml").write_text(config)
    assert message in cli(*arguments, code=2).stderr
    assert [path.name for path in Path().iterdir()] == ["crawler.toml"]


def test_metrics_of_one_site(serve):
    site = serve(web(4) | {"/3": Answer(status=404)})
    began = time.time()
    cli("crawl", site.url)
    values = {name: by_site[site.origin] for name, by_site in metrics().items()}
    for name in ("last_publication_timestamp_seconds", "oldest_check_timestamp_seconds"):
        assert began - 1 <= values.pop(name) <= time.time()
    assert values == {
        "state_readable": 1,
        "listed_urls": 3,
        "fetched_urls": 4,
        "queued_urls": 0,
        "unchecked_urls": 0,
        "failed_urls": 1,
        "failing_urls": 0,
        "running": 0,
        "last_run_exit_code": 0,
        "last_run_requests": len(site.log),
    }


def test_metrics_tell_of_a_kill_and_of_a_site_without_a_state(serve, spawn):
    a, b = serve(web(200, wait=0.1)), serve(web(2))
    write_job(a=a, b=b)
    process = spawn("crawl", "--site", a.url)
    a.await_requests(4)
    assert (metrics()["running"], metrics().get("last_run_exit_code", {})) == ({a.origin: 1}, {})
    process.kill()
    process.wait()
    found = metrics()
    assert (found["last_run_exit_code"], found["state_readable"]) == ({a.origin: 137}, {a.origin: 1, b.origin: 0})
    assert found["last_publication_timestamp_seconds"] == {a.origin: 0}
    done = cli("status", code=1)
    assert a.origin in done.stdout and f"{b.origin}: There is no crawl" in done.stderr


def test_python_gets_a_result_for_each_site(serve):
    a, b = serve(web(2)), serve(web(3))
    write_job("retries = 0", a=a, b=b)
    results = crawler.crawl(config="crawler.toml")
    assert [(result.site, result.listed, result.paths) for result in results] == [
        (a.origin, 2, [Path("a/sitemap.xml")]),
        (b.origin, 3, [Path("b/sitemap.xml")]),
    ]
    assert crawler.crawl(config="crawler.toml", site=b.url).listed == 3
    a.vanish()
    with pytest.raises(crawler.CrawlFailed) as failure:
        crawler.crawl(config="crawler.toml")
    assert (failure.value.results[0], failure.value.results[1].listed) == (failure.value, 3)


def test_two_sites_that_have_stored_one_output_are_not_both_finalized(both):
    for site in (both.en, both.de):
        cli("crawl", "--site", site.url, "-o", "shared.xml", "--force")
    assert "has the output shared.xml too" in cli("finalize", code=2).stderr


def test_no_output_may_have_the_name_of_anothers_part():
    tables = (f'[[site]]\nurl = "http://127.0.0.1:{n}"\ndb = "{n}.db"\n' for n in (1, 9))
    Path("crawler.toml").write_text("{}{}output = 'sitemap-2.xml'".format(*tables))
    assert "has the name of a part" in cli("crawl", code=2).stderr
