"""Checking the old URLs of a site after a move."""

import csv
import io
import json
import stat
from pathlib import Path

import pytest
from audits import index, urlset
from sites import NOINDEX, Answer, canonical, html, moved, pages, plain
from tools import cases, cli, listed

from crawler.audit.moves import Hop, MoveVerdict, judge_move

OLD = "https://old.example"


def check(site, *paths, flags=(), code=None):
    """The rows by path."""
    Path("old.txt").write_text("".join(f"{site.origin}{path}\n" for path in paths))
    said = cli("redirects", "old.txt", "--format", "jsonl", "--retries", "1", *flags, code=code or 0)
    return {row["url"].removeprefix(site.origin): row for row in map(json.loads, said.stdout.splitlines())}


def verdicts(rows):
    return {path: row["verdict"] for path, row in rows.items()}


def own_page(asked, wait=0):
    return html(text=f"about {asked.path[1:]}", wait=wait)


def refresh(seconds, to):
    return html(head=f'<meta http-equiv="refresh" content="{seconds}; url={to}">')


def test_each_verdict(serve):
    expected = {
        "kept": {"/same": html(text="same"), "/a.pdf": plain("%PDF", "application/pdf")},
        "moved": {"/301": moved("/new"), "/308": moved("/new", 308), "/at-once": refresh(0, "/new")},
        "temporary": {"/302": moved("/new", 302), "/307": moved("/new", 307), "/delayed": refresh(3, "/new")},
        "chain": {"/twice": moved("/301"), "/twice-302": moved("/302")},
        "to-home": {"/home": moved("/"), "/start": moved("/en/", 302), "/lost": moved("/en/?from=lost")},
        "not-indexable": {
            "/hidden": html(head=NOINDEX),
            "/to-hidden": moved("/hidden"),
            "/copy": html(head=canonical("/new")),
            "/to-secret": moved("/secret"),
        },
        "dead": {
            "/gone": Answer(status=410),
            "/to-gone": moved("/gone"),
            "/broken": Answer(status=500),
            "/nowhere": moved("mailto:a@b"),
            "/soft": html(head="<title>Page not found</title>", text="Sorry"),
            "/to-error": moved("/404.html"),
        },
        "loop": {"/itself": moved("/itself"), "/ping": moved("/pong"), "/pong": moved("/ping"), "/endless": None},
    }
    answers = {path: answer for group in expected.values() for path, answer in group.items()}
    others = {"/": moved("/en/", 302), "/robots.txt": plain("User-agent: *\nDisallow: /secret")}
    others["/en/?from=lost"] = pages("/en/")["/en/"]
    site = serve(answers | others | pages("/new", "/en/", "/404.html"), fallback=lambda asked: moved(asked.path + "x"))
    rows = check(site, *answers, code=1)
    assert verdicts(rows) == {path: verdict for verdict, group in expected.items() for path in group}
    assert list(rows) == list(answers)
    assert list(rows["/twice"].values())[1:4] == [site.url + "new", 200, 2]
    assert list(rows["/to-gone"].values())[1:] == [site.url + "gone", 410, 1, "dead", "HTTP 410 Gone"]
    assert (len(site.asked("/new")), len(site.asked("/")), site.asked("/secret")) == (1, 1, [])


@cases(
    ("old", "new", "verdict"),
    {
        "the home page": ("/", "/", "moved"),
        "its index file": ("/index.html", "/", "moved"),
        "to where the root leads": ("/", "/en/", "moved"),
        "a page by its query": ("/?p=4", "/", "to-home"),
        "a query that still works": ("/index.php?p=4", "/?p=4", "moved"),
        "a query that is carried along": ("/item.php?id=4", "/?id=4", "to-home"),
        "to a page by its query": ("/item", "/?p=4", "moved"),
        "with a campaign": ("/item", "/index.html?utm_source=old", "to-home"),
    },
)
def test_which_redirects_fall_back_to_the_home_page(old, new, verdict):
    way = [Hop(OLD + old, MoveVerdict.MOVED, location=f"https://new.example{new}"), Hop(f"https://new.example{new}")]
    assert judge_move(OLD + old, way, Hop("https://new.example/en/"), None).verdict == verdict


@cases(
    ("catch_all", "verdict"),
    {
        "a page": (lambda _: html("/", text="Welcome to our new shop"), "dead"),
        "a page that quotes the URL": (lambda asked: html("/", text=f"You asked for {asked.path}"), "dead"),
        "a shell": (lambda _: html(head="<script src=/app.js></script>", text="<div id=app></div>"), "not-checked"),
    },
)
def test_a_site_that_answers_every_url_passes_only_its_real_pages(serve, catch_all, verdict):
    answers = {"/to-real": moved("/real"), "/to-lost": moved("/new"), "/a.pdf": plain("%PDF", "application/pdf")}
    site = serve(answers | pages("/real"), fallback=catch_all)
    rows = check(site, "/", "/index.html", "/real", "/lost", *answers, code=1)
    right = dict.fromkeys(["/", "/index.html", "/real", "/a.pdf"], "kept") | {"/to-real": "moved"}
    assert verdicts(rows) == right | {"/lost": verdict, "/to-lost": verdict}
    assert "made-up URL" in rows["/lost"]["detail"]
    assert len(site.asked("/qzjxkvwpfhgbd")) == 1
    assert verdicts(check(site, "/lost", flags=["--keep", "/lost"])) == {"/lost": "kept"}


def test_a_folders_own_catch_all_is_dead_but_a_page_that_ignores_its_slug_is_not(serve):
    def answer(request):
        if request.path.startswith(("/shop/id/ABC/", "/77/")):
            return html("/", text="A watering can")
        return html("/", text="Welcome to our shop") if request.path.startswith("/shop/") else Answer(status=404)

    site = serve(pages("/", "/shop/real"), fallback=answer)
    right = dict.fromkeys(["/shop/", "/shop/index.html", "/shop/real", "/shop/id/ABC/can", "/77/can"], "kept")
    assert verdicts(check(site, "/shop/lost", *right, code=1)) == right | {"/shop/lost": "dead"}


def test_a_folder_that_has_no_catch_all_page_leaves_the_verdict_to_the_roots(serve):
    def answer(request):
        by_folder = {"docs": moved("/docs/intro"), "pages": Answer(status=404)}
        return by_folder.get(request.path.split("/")[1], moved("/pages/sorry"))

    site = serve(pages("/", "/docs/intro", "/pages/sorry") | {"/manual": moved("/docs/intro")}, fallback=answer)
    assert verdicts(check(site, "/manual", "/old", code=1)) == {"/manual": "moved", "/old": "dead"}


@cases("fallback", {"by a redirect": moved("/shop"), "by a canonical": html(head=canonical("/shop"), text="shop")})
def test_a_real_page_that_serves_as_the_catch_all_is_kept(serve, fallback):
    site = serve({"/shop": html(head=canonical("/shop"), text="shop"), **pages("/")}, fallback=fallback)
    found = verdicts(check(site, "/shop", "/lost", code=1))
    assert found == {"/shop": "kept", "/lost": "dead" if fallback.status == 301 else "not-indexable"}


def test_another_host_is_followed_without_the_credentials_once_it_is_allowed(serve):
    new = serve(pages("/", "/a"))
    old = serve({"/a": moved(new.url + "a")})
    row = check(old, "/a", code=1)["/a"]
    assert (row["verdict"], "--allow-host" in row["detail"], new.log) == ("dead", True, [])
    row = check(old, "/a", flags=["--allow-host", "127.0.0.1", "--auth", "user:secret"])["/a"]
    assert (row["verdict"], row["final_url"]) == ("moved", new.url + "a")
    assert all(request.headers["Authorization"] for request in old.log[-2:])
    assert not any(request.headers["Authorization"] for request in new.log)
    assert b"secret" not in Path("redirects.db").read_bytes()
    assert not Path("redirects.db").stat().st_mode & stat.S_IROTH


def test_a_sitemaps_url_cannot_aim_the_check_at_a_private_host(serve):
    private = serve(pages("/admin"))
    site = serve(pages("/a"))
    site.answers["/sitemap.xml"] = index(site.origin, "/1.xml")
    site.answers["/1.xml"] = urlset(site.origin, private.url + "admin", "/a")
    said = cli("redirects", site.url + "sitemap.xml", code=1)
    assert [row["verdict"] for row in csv.DictReader(io.StringIO(said.stdout))] == ["dead", "kept"]
    assert "1 of 2 old URLs is right (1 kept). To fix: 1 dead." in said.stderr
    assert not private.log


def test_a_staging_site_stands_in_for_the_old_origin(serve):
    staging = serve(
        {
            "/a": moved("https://www.old.example/new"),
            "/new": html(head=canonical(f"{OLD}/new") + NOINDEX),
            "/caf%c3%a9?utm_source=x": html(),
            "/robots.txt": plain("User-agent: *\nDisallow: /"),
        }
    )
    Path("old.csv").write_text(f"Address,Modified\n{OLD}/a,never\n{OLD}/a#top,\n{OLD}/caf%c3%a9?utm_source=x,\n/new,\n")
    command = ["redirects", "old.csv", "--on", staging.origin, "-o", "moves.csv"]
    assert "forbidden to Googlebot by robots.txt" in " ".join(cli(*command, code=1).stderr.split())
    assert cli(*command, "--ignore-robots", "--ignore-noindex", "-q").stderr == ""
    rows = list(csv.DictReader(io.StringIO(Path("moves.csv").read_text())))
    assert [row["verdict"] for row in rows] == ["moved", "kept", "kept"]
    assert (rows[0]["url"], rows[0]["final_url"]) == (f"{OLD}/a", staging.url + "new")


@cases(
    "content",
    {
        "old and new": "Old URL,New URL\n/old,/new\n",
        "with a status": "target;source;code\n/new;/old;301\n",
        "named by the new one": "Seite,Redirect to\n/old,/new\n",
        "links from elsewhere": "Referring page URL,Target URL\n/new,/old\n",
        "with no new one yet": "from,to\n/old,\n",
        "JSON": '[{"from": "/old", "url": "/new"}]',
    },
)
def test_a_table_of_redirects_gives_its_old_urls(serve, content):
    site = serve(pages("/new"))
    Path("map").write_text(content)
    assert f"{site.url}old,404,0,dead" in cli("redirects", "map", "--on", site.origin, code=1).stdout


def test_credentials_need_one_origin_and_a_password_in_a_url_is_for_that_host(serve):
    live, staging = serve({}), serve(pages("/a"))
    Path("old.txt").write_text(f"{staging.url}a\n{live.url}a")
    assert "could be for" in cli("redirects", "old.txt", "--auth", "a:b", code=2).stderr
    live.answers["/sitemap.xml"] = urlset(live.origin, "/a")
    cli("redirects", live.url.replace("//", "//live:pw@") + "sitemap.xml", "--on", staging.origin, "--auth", "a:b")
    assert {request.headers["Authorization"] for request in live.log} == {"Basic bGl2ZTpwdw=="}
    assert {request.headers["Authorization"] for request in staging.log} == {"Basic YTpi"}


def test_only_a_host_that_several_urls_lead_to_pauses_or_slows_the_check(serve):
    new = serve({"/robots.txt": Answer(status=503)}, fallback=own_page)
    slow = serve({"/robots.txt": plain("User-agent: *\nCrawl-delay: 600")}, fallback=own_page)
    old = serve({"/slow": moved(slow.url + "x")}, fallback=lambda asked: moved(new.origin + asked.path))
    flags = ["--allow-host", "127.0.0.1", "--time-limit", "20s"]
    assert verdicts(check(old, "/slow", "/a", flags=flags, code=1)) == {"/slow": "moved", "/a": "dead"}
    check(old, "/a", "/b", "/c", "/d", flags=flags, code=3)
    del new.answers["/robots.txt"]
    assert set(verdicts(check(old, "/a", "/b", "/c", "/d", flags=flags)).values()) == {"moved"}


def test_a_page_that_only_redirects_by_a_script(serve):
    def stub(script, *links):
        return html(*links, head=f"<script>{script}</script>")

    answers = {
        "/a": stub('location.href = "/new";', "/new"),
        "/b": stub("location.replace('/gone')"),
        "/sometimes": stub('if (old) location.href = "/gone";'),
        "/built": stub('location.href = base + "de";'),
    }
    expected = {"/a": "moved", "/b": "dead", "/sometimes": "kept", "/built": "kept"}
    assert verdicts(check(serve(answers | pages("/new")), *answers, code=1)) == expected


def test_what_only_this_crawler_is_refused_is_not_checked(serve):
    answers = {
        "/ours": html(),
        "/wall": Answer(status=403, headers={"cf-mitigated": "challenge"}),
        "/busy": Answer(status=429, headers={"Retry-After": "0"}),
    }
    site = serve(answers | {"/robots.txt": plain("User-agent: *\nDisallow: /ours\nUser-agent: Googlebot\nAllow: /")})
    assert verdicts(check(site, *answers, code=1)) == dict.fromkeys(answers, "not-checked")
    assert not site.asked("/ours")


def test_a_canonical_that_was_left_on_the_old_scheme(serve):
    site = serve({})
    site.answers["/a"] = html(head=canonical(site.url.replace("http:", "https:") + "a"))
    assert verdicts(check(site, "/a", code=1)) == {"/a": "not-indexable"}


def test_a_killed_check_continues_and_a_finished_one_begins_anew(serve, spawn):
    paths = [f"/{n}" for n in range(80)]
    site = serve({}, fallback=lambda asked: own_page(asked, wait=0.03))
    Path("old.txt").write_text("\n".join(site.origin + path for path in paths))
    process = spawn("redirects", "old.txt", "-w", "2", "-o", "moves.csv")
    site.await_requests(50)
    process.kill()
    process.wait()
    assert "same `crawler redirects`" in cli("resume", "--db", "redirects.db", code=1).stderr
    assert "Continuing" in cli("redirects", "old.txt", "-o", "moves.csv").stderr
    assert len(Path("moves.csv").read_text().splitlines()) == 81
    assert len(site.paths()) < 110
    assert sorted(path.name for path in Path().glob("*moves*") if "lock" not in path.name) == ["moves.csv"]
    site.answers["/1"] = Answer(status=404)
    assert verdicts(check(site, "/0", "/1", code=1)) == {"/0": "kept", "/1": "dead"}


def test_an_outage_pauses_the_check_and_kills_no_url(serve, monkeypatch):
    monkeypatch.setattr("crawler.fetch.outage.MAX_OUTAGE_SECONDS", 0.3)
    paths = [f"/{n}" for n in range(30)]
    site = serve({}, fallback=lambda asked: own_page(asked) if len(site.paths()) <= 12 else Answer(status=502))
    assert check(site, *paths, flags=["-w", "1"], code=3) == {}
    assert check(site, *paths, code=3) == {}
    site.answers["/robots.txt"] = Answer(status=502)
    assert check(site, *paths, code=3) == {}
    site.answers, site.fallback = {}, own_page
    assert set(verdicts(check(site, *paths[5:], "/added")).values()) == {"kept"}
    assert len(site.asked("/6")) == 1


@pytest.mark.parametrize("flags", [[], ["--ignore-robots"]])
def test_a_host_that_never_answers_is_dead(serve, flags):
    gone = serve({})
    gone.vanish()
    row = check(gone, "/a", flags=flags, code=1)["/a"]
    assert (row["verdict"], row["final_status"], "refused" in row["detail"]) == ("dead", None, True)


def test_the_rate_and_the_time_limit_hold(serve):
    site = serve({}, fallback=own_page)
    check(site, *(f"/{n}" for n in range(50)), flags=["--rate", "10", "--time-limit", "0.5s"], code=3)
    assert len(site.log) <= 7


def test_bad_input_is_refused_before_any_request(serve):
    site = serve(pages("/"))
    listed(site)
    site.log.clear()
    Path("good.txt").write_text(site.url)
    Path("paths.txt").write_text("/a\n")
    Path("empty.txt").write_text("")
    for arguments, code, cause in [
        (["none.txt"], 2, "No such file"),
        (["good.txt", "empty.txt"], 2, "empty.txt holds no URL"),
        (["paths.txt"], 2, "paths.txt, line 1"),
        (["good.txt", "--on", site.url + "shop"], 2, "without a path"),
        (["good.txt", "-o", "sitemap.xml"], 2, "not a file that this command wrote"),
        (["good.txt", "--db", "crawl.db", "--fresh"], 1, "holds a site's crawl"),
    ]:
        assert cause in cli("redirects", *arguments, code=code).stderr
    assert not site.log
    assert not Path("redirects.db").exists()
    cli("redirects", "-", input=site.url)
    assert "check of a move" in cli("crawl", site.url, "--db", "redirects.db", "--fresh", code=1).stderr
