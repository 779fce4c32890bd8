"""Whole crawls of sites with junk."""

import itertools
import re
import shlex
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import pytest
from junk.portal import LOOK_ALIKES, Portal, random_portal
from sites import Answer, canonical, html, hub, moved, pages, until
from tools import cases, cli, left_out, listed, seeds, slow, urls_in

import crawler
from crawler.junk import limits


@pytest.fixture
def portal():
    return Portal()


@pytest.fixture
def site(serve, portal):
    return serve({}, fallback=portal, etags=True)


def sitemap():
    return Path("sitemap.xml").read_bytes()


def offered_flags(said):
    return [word for line in re.findall(r"add:  (.*)", said) for word in shlex.split(line)]


@seeds(8, quick=0)
def test_random_traps_cost_no_real_page_and_a_second_night_changes_no_byte(serve, seed):
    portal = random_portal(seed)
    site = serve({}, fallback=portal, etags=True)
    found = listed(site)
    assert portal.real <= found
    assert len(found - portal.real) < 45
    assert len(site.log) < 1000
    first_night = sitemap()
    listed(site)
    assert sitemap() == first_night


def test_real_pages_that_look_like_junk_are_all_listed_at_little_cost(portal, site):
    for add in LOOK_ALIKES:
        add(portal)
    assert listed(site) == portal.real
    assert len(site.paths()) <= 1.02 * len(set(site.paths()))


def test_tool_links_are_sampled_and_explained_and_the_offered_line_loses_nothing(portal, site):
    portal.articles(150)
    portal.tool_links()
    said = cli("crawl", site.url).stderr
    assert set(urls_in(origin=site.origin)) == portal.real
    assert len(site.log) < 151 + 2 * 60
    left = [path for path, reason in left_out(site).items() if reason == "pattern"]
    assert len(left) > 180
    why = cli("why", left[0]).stdout
    assert "none was indexable" in " ".join(why.split())
    assert "--keep" in why
    cli("report")
    assert "Fruitless URLs /werkzeug?seite=*&amp;tat=*" in Path("report.html").read_text()
    site.log.clear()
    cli("crawl", site.url, *offered_flags(said))
    assert set(site.paths()) == set(urls_in(origin=site.origin)) == portal.real


def test_each_night_takes_other_samples_and_a_family_that_becomes_listable_comes_back(portal, site):
    portal.articles(100)
    portal.tool_links(actions=["drucken"])
    listed(site)
    first_night = set(site.paths())
    listed(site)
    assert len(set(site.paths()) - first_night) > 5
    portal.tool_links("listable", actions=["drucken"])
    assert len(listed(site)) == 201


def test_failures_are_no_samples(portal, site):
    portal.articles(100)
    portal.tool_links(actions=["drucken"])
    portal.routes["/werkzeug"] = lambda _: Answer(status=500)
    listed(site, retries=0, force=True)
    assert set(left_out(site).values()) == {"http-error"}


def test_keep_and_a_source_sitemap_overrule_a_verdict(portal, site):
    wanted = {f"/werkzeug?seite={path[1:]}&tat=drucken" for path in portal.articles(100)}
    portal.tool_links(actions=["drucken", "verlauf"])
    locations = "".join(f"<url><loc>{site.origin}{path.replace('&', '&amp;')}</loc></url>" for path in wanted)
    Path("old.xml").write_text(f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{locations}</urlset>')
    for options in ({"keep": ["drucken"]}, {"from_sitemap": "old.xml"}):
        listed(site, fresh=True, **options)
        reasons = left_out(site)
        assert {reasons[path] for path in wanted} == {"noindex"}
        assert "pattern" in reasons.values()


def test_a_session_id_is_learned_kept_and_forgotten_if_it_comes_to_matter(portal, site):
    portal.articles(12)
    portal.price_list()
    portal.session_ids()
    said = cli("crawl", site.url).stderr
    assert set(urls_in(origin=site.origin)) == portal.real
    assert offered_flags(said) == ["--strip-param", portal.visit_id]
    assert "--keep" in cli("why", f"/?{portal.visit_id}={'f' * 16}").stdout
    site.log.clear()
    listed(site)
    assert len(site.paths()) <= len(portal.real) + 3
    name, portal.visit_id = portal.visit_id, None
    site.fallback = lambda request: html(f"/?{name}={'0' * 16}", text=f"The page at {request.path[1:]}")
    assert listed(site, force=True) == {"/", f"/?{name}={'0' * 16}"}


def test_an_id_that_is_handed_out_by_a_redirect(serve):
    def answer(request):
        path, _, query = request.path.partition("?")
        return html(f"/a?{query}", text=f"page {path[1:]}") if query else moved(f"{path}?zenid={len(site.log)}", 302)

    site = serve({}, fallback=answer)
    assert listed(site) == {"/", "/a"}


@pytest.mark.slow
@cases("has_canonical", {"with a canonical": True, "without": slow(False)})
def test_filters_end_and_every_product_and_page_of_the_list_stays(portal, site, has_canonical):
    portal.shop(has_canonical)
    found = listed(site)
    assert portal.real <= found
    assert len(found - portal.real) <= (0 if has_canonical else 40)
    assert ("pattern" if has_canonical else "trap") in left_out(site).values()
    first_night = sitemap()
    listed(site, workers=1)
    assert sitemap() == first_night


def test_a_calendar_is_followed_across_empty_years_and_less_far_the_next_night(portal, site):
    portal.calendar(months_off=(-24, 24, 48))
    found = listed(site)
    assert portal.real <= found
    assert len(found - portal.real) <= 5
    assert len(site.log) < 600
    site.log.clear()
    assert listed(site) == found
    assert len(site.log) < 200


@pytest.mark.slow
def test_a_calendar_of_weeks_is_followed_though_only_its_years_are_dates(serve):
    def week(request):
        year, number = map(int, re.findall(r"\d+", request.path))
        onward = f"/plan?j={year + number // 52}&kw={number % 52 + 1}"
        return html(onward, *["/fest"] * ((year, number) == (2031, 40)), text="Wochenplan")

    assert listed(serve({"/": html("/plan?j=2030&kw=1"), **pages("/fest")}, fallback=week)) >= {"/", "/fest"}


def test_a_calendar_of_days_is_judged_before_the_last_level(serve, monkeypatch):
    def day(request):
        return html(f"/tag/{date.fromisoformat(request.path[-10:]) + timedelta(1)}", text="Nichts los")

    monkeypatch.setattr(limits, "MAX_LEVELS", 200)
    assert listed(serve({"/": html("/tag/2030-01-01")}, fallback=day)) == {"/", "/tag/2030-01-01"}


def test_soft_404s_are_left_out_until_they_are_pages_again(portal, site):
    portal.articles(3)
    gone = portal.soft_404s()
    assert listed(site) == portal.real
    assert left_out(site) == dict.fromkeys(gone, "soft-404")
    assert "made-up URL /weg/" in " ".join(cli("why", gone[0]).stdout.split())
    portal.routes[gone[0]] = lambda _: portal.page("Wieder da")
    assert listed(site) == portal.real | {gone[0]}


@cases(
    "catch_all",
    {
        "by its canonical": html(text="All our hats", head=canonical("/hats")),
        "by a link": html("/hats", text="All our hats"),
    },
)
def test_a_real_page_that_the_site_shows_for_unknown_urls_is_kept(serve, catch_all):
    site = serve({"/": html("/hats", "/gone", "/a", text="All our hats"), **pages("/a")}, fallback=catch_all)
    assert listed(site) == {"/", "/hats", "/a"}


def test_second_spellings_give_their_links_to_the_first(serve):
    same = html(text="Who we are")
    site = serve(hub({"/us": same, "/US": same, "/us/?from=x": same, "/them": same, "/Them": html(text="Others")}))
    assert listed(site) == {"/", "/us", "/them", "/Them"}
    assert left_out(site) == {"/US": "duplicate", "/us/?from=x": "duplicate"}
    assert "/US" in listed(site, keep=["US"])


def test_a_logout_link_is_fetched_only_without_credentials(serve):
    site = serve(hub(pages("/konto/abmelden")))
    assert listed(site, header=["Cookie: a=b"]) == {"/"}
    assert site.paths() == ["/"]
    assert listed(site, fresh=True) == {"/", "/konto/abmelden"}


def test_a_random_link_moves_no_priority(serve):
    paths = [f"/{letter}" for letter in "abcde"]
    turns = itertools.cycle(paths)
    site = serve(hub({path: html("/zufall", text=path[1:]) for path in paths}))
    site.answers["/zufall"] = lambda _: moved(next(turns), 302)
    listed(site)
    assert len({url.findtext("{*}priority") for path, url in urls_in(origin=site.origin).items() if path != "/"}) == 1
    site.log.clear()
    listed(site, keep="/zufall")
    assert len(site.asked("/zufall")) == 1


@pytest.mark.slow
def test_a_kill_loses_neither_a_page_nor_what_was_learned(portal, site, spawn):
    portal.articles(100)
    portal.tool_links()
    portal.session_ids()
    portal.calendar()
    crawler.crawl(site.url, db="whole.db", output="whole.xml")
    requests = len(site.log)
    site.log.clear()
    site.fallback = lambda request: replace(portal(request), wait=0.02)
    for number, share in enumerate((0.3, 0.6, 0.85)):
        process = spawn(*(["resume"] if number else ["crawl", site.url]))
        until(lambda process=process, share=share: len(site.log) > share * requests or process.poll() is not None)
        process.kill()
        process.wait()
    cli("resume")
    assert sitemap() == Path("whole.xml").read_bytes()


def test_junk_counts_for_the_guard(serve):
    def spellings(name):
        return {f"/{name}?from={number}": html(text=name) for number in range(25)}

    site = serve(hub(spellings("a") | spellings("b")))
    listed(site, keep=["."])
    assert "duplicate" in cli("crawl", site.url, "--keep", "/b", code=4).stderr
    with pytest.raises(crawler.PublishRefused):
        listed(site)
