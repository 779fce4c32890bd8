"""When the site is right again, the sitemap becomes right again."""

import random
import time
from dataclasses import replace
from email.utils import formatdate, parsedate_to_datetime
from pathlib import Path

import pytest
from sites import NOINDEX, Answer, canonical, html, hub, moved, pages, web
from tools import cases, listed, rows, seeds, values

import crawler
from crawler.api.state import open_for_reading
from crawler.dates import to_seconds
from crawler.events import Observer
from crawler.fetch import outage
from crawler.publish import guard
from storage import runs

DAY = 86_400
MAINTENANCE = html(text="<main>Back soon</main>")


def as_file(answer, days_old=0):
    """As a static server without ETags has it: 304 unless the file is newer than the date asked about."""
    modified = int(time.time() - days_old * DAY) - 600

    def respond(request):
        since = request.headers["If-Modified-Since"]
        if answer.status == 200 and since and parsedate_to_datetime(since).timestamp() >= modified:
            return Answer(status=304)
        return replace(answer, headers=answer.headers | {"Last-Modified": formatdate(modified, usegmt=True)})

    return respond


FAULTS = {
    "noindex": lambda page: replace(page, body=page.body.replace("<head>", "<head>" + NOINDEX)),
    "a noindex header": lambda page: replace(page, headers={"X-Robots-Tag": "noindex"}),
    "a wrong canonical": lambda page: replace(page, body=page.body.replace("<head>", "<head>" + canonical("/"))),
    "maintenance": lambda _: MAINTENANCE,
    "maintenance, with a link home": lambda _: html("/", text="Back soon"),
    "a login wall": lambda _: moved("/", 302),
    "404": lambda _: Answer(status=404),
    "500": lambda _: Answer(status=500),
    "503": lambda _: Answer(status=503, headers={"Retry-After": "3600"}),
    "hanging": lambda page: replace(page, wait=30),
}


def night(site, **options):
    try:
        listed(site, **options)
    except (crawler.CrawlFailed, crawler.CrawlPaused, crawler.PublishRefused) as error:
        return error


@seeds(8, quick=4)
def test_after_any_bad_nights_the_sitemap_equals_a_fresh_crawls(serve, days_later, monkeypatch, seed):
    """On the first good night, or the second if there is a paused crawl to finish. A week's fault may take 30 days."""
    monkeypatch.setattr(guard, "TOLERATED", 3)
    monkeypatch.setattr(outage, "MAX_OUTAGE_SECONDS", 0)
    dice = random.Random(seed)
    has_etags = bool(seed % 2)
    recheck_days = 3 * (seed // 2 % 2)
    options = {"retries": 0, "recheck_after": recheck_days * DAY or None}
    paths = ["/", *(f"/{number}" for number in range(1, 30))]
    good = {
        path: html(*paths[2 * number + 1 : 2 * number + 3], dice.choice(paths), text=path)
        for number, path in enumerate(paths)
    }
    release = good if has_etags else {path: as_file(page, days_old=90) for path, page in good.items()}
    site = serve(release, etags=has_etags)
    listed(site, **options)
    fresh = values("priority", site)

    days_between = dice.choices([1, 1, 2, 9], k=dice.randint(1, 4))
    for days in days_between:
        days_later(days)
        fault = dice.choice(list(FAULTS))
        if dice.random() < 0.3:
            site.answers = dict(release)
        for path in dice.sample(paths, dice.choice([2, 8, 30])):
            bad = FAULTS[fault](good[path])
            site.answers[path] = bad if has_etags else as_file(bad)
        is_paused = isinstance(night(site, time_limit=0.4, **options), crawler.CrawlPaused)

    site.answers = release
    if is_paused:
        days_later(1)
        night(site, **options)
    days_later(1 if sum(days_between[1:]) + is_paused < 7 else 30)
    assert night(site, **options) is None
    assert values("priority", site) == fresh


def test_a_wrong_304_is_outlived_within_30_days_and_not_on_one_night(serve, days_later):
    paths = [f"/{number}" for number in range(40)]
    site = serve(hub(dict.fromkeys(paths, as_file(MAINTENANCE))) | pages("/behind"))
    listed(site)
    site.answers |= dict.fromkeys(paths, as_file(html("/behind"), days_old=90))
    healed = []
    for days in (14, 5, 5, 5):
        days_later(days)
        listed(site)
        healed.append(rows(site).get("/behind", {"inbound": 0})["inbound"])
    assert healed[0] == 0 < healed[1] < healed[2] < healed[3] == 40


@cases("bad", {"noindex": html("/", head=NOINDEX), "maintenance": MAINTENANCE})
def test_a_page_that_came_with_a_bad_release_heals_too(serve, days_later, bad):
    site = serve({"/": html("/a"), "/a": html("/")})
    listed(site)
    site.answers |= {"/a": html("/", "/new"), "/new": as_file(bad), **pages("/behind")}
    for _night in range(2):
        days_later(1)
        listed(site)
    site.answers["/new"] = as_file(html("/behind"), days_old=90)
    days_later(1)
    assert listed(site, recheck_after="7d" if NOINDEX in bad.body else None) == {"/", "/a", "/new", "/behind"}


def test_a_night_with_a_fast_clock_leaves_no_future_date_and_skips_no_check(serve, days_later):
    site = serve(web(20), etags=True)
    listed(site)
    site.answers["/5"] = html("/16", "/17", "/18", text="edited")
    days_later(400)
    listed(site)
    days_later(-399)
    site.answers["/19"] = html(head=NOINDEX)
    assert listed(site, recheck_after="7d") == set(web(19))
    assert time.time() - 60 < to_seconds(values("lastmod", site)["/5"]) <= time.time()
    with open_for_reading(Path("crawl.db"), Observer()) as (db, *_):
        assert runs.latest_time(db) <= time.time()  # or every later run would look for pages to repair


def test_apaches_gzip_etag_is_sent_both_ways(serve):
    site = serve({"/": html("/a"), "/a": html(headers={"ETag": '"5e-1-gzip"'})})
    listed(site)
    listed(site)
    assert site.asked("/a")[1].headers["If-None-Match"] == '"5e-1-gzip", "5e-1"'


@pytest.mark.parametrize("recheck_after", [None, "7d"])
def test_a_page_expires_though_it_would_answer_304(serve, days_later, recheck_after):
    expiry = f"unavailable_after: {formatdate(time.time() + 86_400, usegmt=True)}"
    answers = {"/tag": html(head=f'<meta name=robots content="{expiry}">', text="Tag")}
    answers["/header"] = Answer("<p>Header", headers={"X-Robots-Tag": expiry})
    site = serve({"/": html("/jobs"), "/jobs": html(*answers), **answers}, etags=True)
    assert listed(site) == listed(site) == {"/", "/jobs", "/tag", "/header"}
    assert site.asked("/tag")[-1].headers["If-None-Match"]
    days_later(2)
    assert listed(site, recheck_after=recheck_after) == {"/", "/jobs"}
    assert "unavailable_after" in rows(site)["/tag"]["detail"]
