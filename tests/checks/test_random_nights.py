"""Whatever the budgets, changes, bad deploys and kills, no real page is lost, and the sitemap ends up right."""

import itertools
import json
import random
import sys
import time
from pathlib import Path
from unittest.mock import patch

import pytest
from checks.shop import DEPLOYS, Shop, words
from sites import NOINDEX, Answer, html, moved
from tools import left_out, listed, slow, urls_in, values

import crawler
from crawler.crawling.recorder import Recorder
from crawler.fetch import outage

AMPLE = 2000
BUDGETS = [6, 12, 20, 30, 45, 70, 100, AMPLE]


DYING_CRAWL = """
import itertools, json, os, sys, time
import crawler
from crawler.crawling import recorder, scheduler
from crawler.fetch import outage

url, options, now, answers = json.loads(sys.argv[1])
clock, ahead, counter = time.time, now - time.time(), itertools.count()
time.time = lambda: clock() + ahead
scheduler.COMMIT_SECONDS = outage.MAX_OUTAGE_SECONDS = 0
record = recorder.Recorder.record
recorder.Recorder.record = lambda *given: os.kill(os.getpid(), 9) if next(counter) == answers else record(*given)
crawler.crawl(url, **options)
"""


class Killed(BaseException):
    pass


def random_shop(serve, dice):
    shop = Shop(
        serve,
        {name: dice.randint(12, 30) for name in ["tools", "seeds", "pots"][: dice.randint(2, 3)]},
        per_page=dice.choice([4, 6, 10]),
        has_query_pagers=dice.random() < 0.5,
        has_query_items=dice.random() < 0.3,
        etags=dice.random() < 0.5,
    )
    paths = list(shop.items)
    shop.others = {"/old": moved(paths[0]), "/dead": Answer(status=404), "/cart": html("/", head=NOINDEX)}
    for path in dice.sample(paths, 15):
        shop.items[path].related = (dice.choice([*paths, *shop.others]),)
    for other in shop.others:
        shop.items[dice.choice(paths)].related += (other,)
    return shop


def change(shop, dice):
    for _ in range(dice.choice([0, 1, 3, 8])):
        shop.add(dice.choice(list(shop.lists)))
    for path in dice.sample(list(shop.items), dice.randint(0, 4)):
        shop.edit(path, **dice.choice([{}, {"note": words(dice.random(), 2)}]))
    for paths in shop.lists.values():
        for _ in range(dice.randint(0, 2)):
            paths.insert(0, paths.pop(dice.randrange(len(paths))))
    path, other = dice.sample(list(shop.items), 2)
    fate = dice.choice(["stays", "deleted", "moved", "noindex"])
    if fate == "deleted":
        shop.delete(path)
    elif fate == "moved":
        shop.move(path, other)
    elif fate == "noindex":
        shop.others[path] = html("/", head=NOINDEX)


def deploy_badly(shop, dice):
    fault = dice.choice(list(DEPLOYS))
    paths = sorted(shop.real_pages())
    spared = dice.choice([[], ["/"], ["/", *shop.list_pages()], ["/", *dice.sample(paths, len(paths) // 8)]])
    shop.deploy = lambda path, page: page if path in spared else DEPLOYS[fault](page)
    return fault


def killed_after(answers):
    record, counter = Recorder.record, itertools.count()

    def record_or_die(*arguments):
        record(*arguments)
        if next(counter) == answers:
            raise Killed

    return patch.object(Recorder, "record", record_or_die)


def published(site):
    return set(urls_in(origin=site.origin)) if Path("sitemap.xml").exists() else set()


def night(site, **options):
    try:
        crawler.crawl(site.url, **options)
    except (crawler.CrawlFailed, crawler.CrawlPaused, crawler.PublishRefused, Killed) as error:
        return error


def risky_night(site, dice, spawn, **options):
    """One in ten ends in an exception, and one in twenty in `kill -9`."""
    fate, answers = dice.randrange(20), dice.randrange(30)
    site.log.clear()
    if fate == 0:
        order = json.dumps([site.url, options, time.time(), answers])
        process = spawn(order, command=[sys.executable, "-c", DYING_CRAWL])
        said = process.communicate()[1]
        return Killed(said[-200:]) if process.returncode else None
    with killed_after(answers if fate <= 2 else None):
        return night(site, **options)


# In 184 and 282, the stale pages of a list show all the items of a later one. In 458, a bad night meets a new one.
@pytest.mark.parametrize("seed", [0, *map(slow, [*range(1, 24), 184, 282, 458])])
def test_no_real_page_is_lost_and_an_ample_budget_ends_at_a_fresh_crawls_sitemap(
    serve, spawn, days_later, monkeypatch, seed
):
    monkeypatch.setattr(outage, "MAX_OUTAGE_SECONDS", 0)
    dice = random.Random(seed)
    shop = random_shop(serve, dice)
    site = shop.site
    options = {"retries": 0, "workers": dice.choice([1, 1, 4]), "from_sitemap": [shop.source] * dice.randint(0, 1)}
    if dice.random() < 0.5:
        listed(site, **options)

    has_had_a_fault = False
    for _night in range(dice.randint(4, 8)):
        days_later(dice.choice([1, 1, 1, 3, 10]))
        change(shop, dice)
        before = published(site)
        shop.mend()
        fault = deploy_badly(shop, dice) if len(before) > 20 and dice.random() < 0.25 else None
        has_had_a_fault |= bool(fault)
        budget = dice.choice(BUDGETS)
        error = risky_night(site, dice, spawn, budget=budget, **options)
        print(f"budget {budget}, {len(site.log)} sent, {len(before)} listed before, {fault}: {error!r}")
        assert fault or not isinstance(error, crawler.CrawlFailed)
        assert has_had_a_fault or error is None or isinstance(error, Killed)
        assert len(site.log) <= budget
        lost = (before & shop.real_pages()) - published(site)
        if fault == "maintenance" and len(site.log) < 0.9 * budget:  # a whole refresh believes it, up to the guard
            lost = {path for path in lost if left_out(site)[path] not in ("unlinked", "duplicate")}
        assert not lost

    shop.mend()
    days_later(1)
    assert night(site, budget=AMPLE, **options) is None
    listed(site, db="fresh.db", output="fresh.xml", **options)
    assert values("priority", site) == values("priority", site, "fresh.xml")
