"""A run does what fits in its budget, publishes, and says where it stands."""

import re
import shutil
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest
from checks.shop import Shop
from sites import Answer, html, hub, pages, plain, until
from tools import cases, cli, left_out, listed, report, slow, status, urls_in, values

import crawler
from crawler.cli import display
from crawler.config.given import from_arguments
from crawler.dates import DAY, to_seconds


def budget_of(value):
    return from_arguments({"budget": value}).options().budget


@cases(("value", "requests"), {"text": ("50000", 50_000), "a number": (50_000, 50_000), "one": ("1", 1)})
def test_a_bare_number_counts_requests(value, requests):
    assert (budget_of(value).requests, budget_of(value).seconds) == (requests, float("inf"))


@pytest.mark.parametrize(("value", "seconds"), {"90s": 90, "4h": 14_400, "1.5h": 5400, "1h 30m": 5400}.items())
def test_a_number_with_a_unit_is_a_time(value, seconds):
    assert (budget_of(value).requests, budget_of(value).seconds) == (float("inf"), seconds)


@pytest.mark.parametrize("value", [0, "0", "0s", -5, "-4h", 2.5, "2.5", "", "h", "50k", "50,000", "1e3", "1h30", True])
def test_any_other_budget_is_refused(value):
    with pytest.raises(ValueError, match="budget"):
        budget_of(value)


def test_a_wrong_budget_is_exit_2_before_any_request(new_shop):
    assert "50000" in cli("crawl", new_shop.site.url, "--budget", "lots", code=2).stderr
    assert not new_shop.site.log


def test_the_budget_is_a_config_key_and_a_keyword_and_is_never_stored(new_shop):
    site = new_shop.site
    Path("job.toml").write_text(f'url = "{site.url}"\nbudget = 10\n')
    cli("crawl", "--config", "job.toml")
    assert 5 < len(site.log) <= 10
    crawler.crawl(site.url, budget=10)
    assert 15 < len(site.log) <= 20
    cli("resume", "--budget", 10)
    assert 20 < len(site.log) <= 30
    cli("resume")
    assert set(urls_in(origin=site.origin)) == new_shop.real_pages()


@pytest.mark.slow
def test_a_budget_counts_requests_of_all_kinds(new_shop):
    """Here robots.txt, a source, retries and the requests that confirm an edit."""
    new_shop.night(from_sitemap=new_shop.source)
    for path in new_shop.lists["tools"]:
        new_shop.edit(path)
    new_shop.others = dict.fromkeys(new_shop.lists["tools"][::5], Answer(status=500))
    new_shop.night(from_sitemap=new_shop.source, budget=25, retries=2, workers=4)
    assert len(set(new_shop.site.paths())) < len(new_shop.site.paths()) < len(new_shop.site.log) <= 25


def test_a_first_crawl_publishes_from_the_first_night_and_catches_up(new_shop, days_later):
    sitemaps = []
    for _night in range(5):
        sitemaps.append(new_shop.night(budget=25))
        assert len(new_shop.site.log) <= 25
        days_later(1)
    assert set() < sitemaps[0] < sitemaps[1] < sitemaps[2]
    assert sitemaps[-1] == new_shop.real_pages()


def test_a_sources_entries_are_listed_on_its_word_until_they_are_checked(new_shop):
    *_, dead, forbidden, excluded, unchecked = new_shop.items
    new_shop.site.answers["/robots.txt"] = plain(f"User-agent: *\nDisallow: {forbidden}")
    new_shop.others[dead] = Answer(status=404)
    options = {"from_sitemap": new_shop.source, "exclude": excluded}
    assert new_shop.night(budget=12, **options) & new_shop.items.keys() == new_shop.items.keys() - {forbidden, excluded}
    assert not {dead, unchecked} & set(new_shop.site.paths())
    assert to_seconds(values("lastmod", new_shop.site)[unchecked]) == to_seconds(new_shop.items[unchecked].date)
    assert re.search("Listed .*--from-sitemap.*not been checked", cli("why", unchecked).stdout)
    assert "robots.txt" in cli("why", forbidden).stdout
    assert new_shop.night(budget=200, **options) == new_shop.real_pages() - {forbidden, excluded}


def test_a_first_crawl_lists_its_start_page_however_many_entries_a_source_has(new_shop):
    assert "/" in new_shop.night(budget=20, from_sitemap=new_shop.source)


def test_an_old_sitemap_stays_with_exit_3_until_the_crawl_has_caught_up(new_shop):
    site = new_shop.site
    crawler.write_sitemap(site.origin + path for path in new_shop.real_pages())
    old = Path("sitemap.xml").read_bytes()
    assert "--from-sitemap" in cli("crawl", site.url, "--budget", 25, code=3).stderr
    assert Path("sitemap.xml").read_bytes() == old
    assert status()["state"] == "paused"
    assert new_shop.night(budget=100) == new_shop.real_pages()
    assert status()["state"] == "finished"
    assert Path("sitemap.xml").read_bytes() != old


@pytest.mark.slow
def test_a_first_crawl_that_finds_an_old_sitemaps_pages_gone_is_exit_4(new_shop):
    crawler.write_sitemap(new_shop.site.origin + path for path in new_shop.real_pages())
    new_shop.break_items("noindex")
    assert "noindex" in cli("crawl", new_shop.site.url, "--budget", 45, code=4).stderr


def test_only_a_budget_that_suffices_drops_an_orphan(shop, days_later):
    orphan = shop.lists["tools"][-1]
    shop.unlink(orphan)
    asked = []
    for _night in range(3):
        assert orphan in shop.night(budget=45)
        asked += shop.site.paths()
        days_later(60)
    assert set(asked) >= shop.real_pages()
    assert shop.night(budget=100) == shop.real_pages() - {orphan}
    assert left_out(shop.site) == {orphan: "unlinked"}


@pytest.mark.parametrize("to_spare", [slow(5), 2])
def test_a_budget_suffices_if_it_covers_the_requests_of_a_whole_refresh(shop, to_spare):
    orphan = shop.lists["tools"][-1]
    shop.unlink(orphan)
    shutil.copy("crawl.db", "whole.db")
    whole = shop.night(db="whole.db", output="whole.xml")
    assert shop.night(budget=len(shop.site.log) + to_spare, workers=8) == whole == shop.real_pages() - {orphan}


def test_a_time_budget_ends_the_run_and_publishes(serve):
    site = serve(hub({f"/slow/{number}": html(wait=30) for number in range(3)}))
    assert listed(site, budget="1.5s") == {"/"}
    assert status()["unchecked"] == 3


@pytest.mark.slow
def test_the_time_limit_still_pauses_and_a_paused_refresh_suggests_a_budget(serve):
    site = serve(hub(pages("/a", "/b")))
    listed(site)
    site.answers["/a"] = html(wait=30)
    assert "--budget" in cli("crawl", site.url, "--time-limit", "0.5s", code=3).stderr
    assert "time limit" in cli("crawl", site.url, "--time-limit", "0.5s", "--budget", "1h", code=3).stderr


def test_a_budget_too_small_to_start_publishes_nothing(new_shop):
    assert "--budget" in cli("crawl", new_shop.site.url, "--budget", 1, code=3).stderr
    assert len(new_shop.site.log) == 1
    assert not Path("sitemap.xml").exists()


@pytest.mark.slow
def test_only_a_site_that_answers_gets_the_advice_to_raise_the_budget(shop):
    assert "Raise --budget" in cli("crawl", shop.site.url, "--budget", 4).stderr
    shop.others = dict.fromkeys(shop.real_pages() - {"/"}, html(wait=30))
    said = cli("crawl", shop.site.url, "--budget", "2.5s").stderr
    assert "hung" in said
    assert "--budget" not in said
    shop.others["/"] = html(wait=30)
    assert "the site answers" in cli("crawl", shop.site.url, "--budget", "0.5s", code=3).stderr


def test_an_outage_in_which_the_budget_runs_out_is_exit_3(shop):
    old = Path("sitemap.xml").read_bytes()

    def answer_until_the_outage(request, answer=shop.site.fallback):
        return answer(request) if len(shop.site.log) < 5 else Answer(status=503)

    shop.site.log.clear()
    shop.site.fallback = answer_until_the_outage
    assert "budget" in cli("crawl", shop.site.url, "--budget", 30, code=3).stderr
    assert len(shop.site.log) <= 30
    assert Path("sitemap.xml").read_bytes() == old


def test_a_soft_404_is_found_on_a_budget(shop):
    notice = html(head="<title>Page not found</title>", text="<main><h1>Page not found</h1></main>")
    shop.site.fallback = lambda request, answer=shop.site.fallback: (
        notice if (page := answer(request)).status == 404 else page
    )
    gone = shop.lists["seeds"][5]
    shop.delete(gone)
    assert shop.night(budget=30) == shop.real_pages()
    assert left_out(shop.site) == {gone: "soft-404"}


def stored_rows(table):
    with closing(sqlite3.connect("crawl.db")) as db:
        return {row[0]: row for row in db.execute(f"SELECT path, t.* FROM {table} t JOIN urls USING (id)")}


def test_a_page_that_is_not_checked_is_not_rewritten(shop):
    """Triggers see a row that is written with the values that it had."""
    with closing(sqlite3.connect("crawl.db")) as db:
        db.execute("CREATE TABLE written (id INTEGER)")
        for table in ("pages", "urls"):
            for event in ("INSERT", "UPDATE"):
                note = "INSERT INTO written VALUES (new.id)"
                db.execute(f"CREATE TRIGGER {table}_{event} AFTER {event} ON {table} BEGIN {note}; END")
    shop.night(budget=20)
    assert set(stored_rows("written")) == set(shop.site.paths())


def test_a_quiet_night_changes_no_byte(shop, days_later):
    old = Path("sitemap.xml").read_bytes()
    for budget in (20, 40, 200, 20):
        shop.night(budget=budget)
        assert Path("sitemap.xml").read_bytes() == old
        days_later(1)


def test_a_priority_keeps_its_value_unless_it_moves_by_two_tenths(shop):
    slightly, much = shop.lists["seeds"][-2:]
    before = values("priority", shop.site)
    for number, path in enumerate(shop.lists["tools"][:8]):
        shop.edit(path, note="Sold out", related=(much,) if number else (much, slightly))
    shop.night(budget=45)
    partial = values("priority", shop.site)
    shop.night(budget=200)
    whole = values("priority", shop.site)
    moves = {path: round(10 * (float(whole[path]) - float(before[path]))) for path in (slightly, much)}
    assert moves[slightly] == 1 < moves[much]
    assert partial == before | {much: whole[much]}


def test_the_summary_says_what_was_checked_and_why_what_it_found_and_how_far_such_runs_reach(shop):
    shop.delete(shop.lists["tools"][5])
    shop.add("tools")
    shop.edit(shop.lists["seeds"][8], note="Sold out")
    shop.site.log.clear()
    said = " ".join(cli("crawl", shop.site.url, "--budget", 24, "--workers", 1).stderr.split())
    checked = re.search(r"Checked (\d+) URLs: (.*) Found 1 new, 1 edited, 1 gone", said)
    assert int(checked[1]) == len(set(shop.site.paths())) == sum(map(int, re.findall(r"\d+", checked[2])))
    assert {"1 new", "2 hinted"} < set(checked[2].split(", "))
    stalest = int(re.search(r"(\d+) stalest", said)[1])
    assert f"every page is checked within {-(-67 // stalest)} such runs" in said


def test_a_duplicate_does_not_count_as_a_new_page(serve, days_later):
    shop = Shop(serve, {"tools": 30, "seeds": 30}, has_query_items=True)
    shop.night()
    days_later(1)
    original = shop.add("tools")
    shop.items[f"{original}&ref=top"] = shop.items[original]
    shop.lists["tools"].insert(1, f"{original}&ref=top")
    said = cli("crawl", shop.site.url, "--budget", 24, "--workers", 1).stderr
    assert left_out(shop.site) == {f"{original}&ref=top": "duplicate"}
    assert re.search(r"Found +2 new", said)  # the item, and its list's fourth page


def test_status_counts_what_is_published_and_unchecked_and_dates_the_oldest_check(new_shop, days_later):
    began = int(time.time())
    sitemap = new_shop.night(budget=20)
    known = {*sitemap, *left_out(new_shop.site)}
    assert status()["listed"] == len(sitemap)
    assert status()["unchecked"] == len(known - set(new_shop.site.paths())) > 0
    days_later(5)
    sitemap = new_shop.night(budget=20, from_sitemap=new_shop.source)
    assert status()["listed"] == len(sitemap) > status()["fetched"]
    assert began <= to_seconds(status()["oldest_check_at"]) < began + DAY
    new_shop.night(budget=200, from_sitemap=new_shop.source)
    assert status()["unchecked"] == 0
    assert to_seconds(status()["oldest_check_at"]) >= began + 5 * DAY


def test_why_and_the_report_tell_how_old_the_checks_are(shop, days_later):
    days_later(9)
    shop.night(budget=20)
    checked = len(set(shop.site.paths()))
    chart = report()["shape"].partition("Last checked")[2]
    assert f"under a day {checked} " in chart
    assert f"1 to 2 weeks {67 - checked} " in chart
    for path, days in {"/": 0, shop.lists["seeds"][-1]: 10}.items():
        checked_at = re.search(r"last checked\s+([^)]+)", cli("why", path).stdout)[1]
        assert round((time.time() - to_seconds(checked_at)) / DAY) == days


@pytest.mark.slow
def test_lines_of_progress_give_the_share_of_the_budget_and_the_finds(shop, monkeypatch):
    monkeypatch.setattr(display, "LINE_SECONDS", 0)
    shop.lists["tools"][0] = shop.add()
    said = " ".join(cli("crawl", shop.site.url, "--budget", 20).stderr.split())
    share, finds = re.findall(r"(\d+)% of the budget, (.*? gone)", said)[-1]
    assert (80 <= int(share) <= 100, finds) == (True, "1 new, 0 edited, 0 gone")


@pytest.mark.slow
def test_the_live_panel_shows_the_budget_and_the_finds(serve, spawn):
    shop = Shop(serve, {"tools": 30})
    shop.night()
    shop.others[shop.add("tools")] = html(wait=30)
    shop.add("tools")
    with Path("screen").open("w") as screen, pytest.MonkeyPatch.context() as patch:
        for name, value in {"TTY_COMPATIBLE": "1", "TERM": "xterm", "NO_COLOR": "1"}.items():
            patch.setenv(name, value)
        spawn("crawl", shop.site.url, "--budget", 20, stderr=screen)

    def has_shown(words):
        with suppress(UnicodeDecodeError):
            return words in Path("screen").read_text()

    until(lambda: has_shown("Found so far: 1 new"))
    assert has_shown("% of the budget")
