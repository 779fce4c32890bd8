"""Crawls a living site on a budget, night after night, in the current folder. Prints the benchmark's rows as JSON."""

import argparse
import json
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

from environment import ROOT
from generated_state import bytes_for_cards
from living.forum import Forum
from living.model import DAY, LivingSite, Page
from living.news import News
from living.shop import Shop
from living.wiki import Wiki
from lxml import etree

import crawler
from crawler.checks import picker
from crawler.checks.order import Lane, lanes_for_turn

sys.path.append(str(ROOT / "tests"))

from sites import Answer, Asked, Site, plain

KINDS: dict[str, Callable[[int], LivingSite]] = {"news": News, "shop": Shop, "forum": Forum, "wiki": Wiki}
NIGHTS = 14
NIGHTS_TO_DATE = 3

Truth = dict[str, Page]  # a night's real pages
Sitemap = dict[str, str | None]  # each path's lastmod


def stalest_first(*_counts: object, **_flags: bool) -> list[Lane]:
    return [Lane.NEWS, Lane.BACKLOG, Lane.STALEST]


ORDERS = {"by use": lanes_for_turn, "stalest first": stalest_first}


class Server:
    def __init__(self, model: LivingSite) -> None:
        self.model = model
        self.pages = dict(model.pages())
        self.site = Site({"/robots.txt": plain(model.robots)}, fallback=self._answer, etags=True)

    def next_day(self) -> None:
        self.model.day += 1
        self.model.live_a_day()
        self.pages = dict(self.model.pages())

    def truth(self) -> Truth:
        return {path: page for path, page in self.pages.items() if page.is_real}

    def crawl(self, folder: str, budget: int | None = None) -> Sitemap:
        with chdir(folder):
            crawler.crawl(self.site.url, budget=budget, processes=0)
            entries = etree.parse("sitemap.xml").getroot()
        return {
            url.findtext("{*}loc", "").removeprefix(self.site.origin): url.findtext("{*}lastmod") for url in entries
        }

    def _answer(self, request: Asked) -> Answer:
        page = self.pages.get(request.path)
        return Answer(self.model.html(page)) if page else Answer(status=404)


def live(server: Server) -> tuple[list[Truth], dict[str, list[Sitemap]]]:
    """Each order has a copy of one first crawl, and meets the same days."""
    Path("first").mkdir()
    first = server.crawl("first")
    truths = [server.truth()]
    sitemaps = {order: [first] for order in ORDERS}
    for order in ORDERS:
        shutil.copytree("first", order)
    now = time.time
    with patch("time.time", lambda: now() + server.model.day * DAY):
        for _ in range(NIGHTS):
            server.next_day()
            truths.append(server.truth())
            for order, lanes in ORDERS.items():
                with patch.object(picker, "lanes_for_turn", lanes):
                    sitemaps[order].append(server.crawl(order, budget=len(truths[0]) // 10))
    return truths, sitemaps


def new_pages_listed(truths: list[Truth], sitemaps: list[Sitemap], nights: int) -> Iterator[bool]:
    for night in range(1, len(truths) - nights + 1):
        last = night + nights - 1
        for path in (truths[night].keys() - truths[night - 1].keys()) & truths[last].keys():
            yield path in sitemaps[last]


def edits_dated(truths: list[Truth], sitemaps: list[Sitemap]) -> Iterator[bool]:
    """Of the pages that were listed. An edit that is undone or deleted within those nights does not count."""
    for night in range(1, len(truths) - NIGHTS_TO_DATE + 1):
        last = night + NIGHTS_TO_DATE - 1
        for path in sitemaps[night - 1].keys() & truths[night - 1].keys() & truths[night].keys() & truths[last].keys():
            if truths[night - 1][path].own not in (truths[night][path].own, truths[last][path].own):
                yield sitemaps[last].get(path) not in (None, sitemaps[night - 1][path])


def dropped(truths: list[Truth], sitemaps: list[Sitemap]) -> Iterator[str]:
    for night in range(1, len(truths)):
        yield from (sitemaps[night - 1].keys() - sitemaps[night].keys()) & truths[night].keys()


def falsely_dated(truths: list[Truth], sitemaps: list[Sitemap]) -> Iterator[str]:
    """Pages whose lastmod moved, though they had not changed since it last did."""
    changed: set[str] = set()
    for night in range(1, len(truths)):
        for path, page in truths[night].items():
            before = truths[night - 1].get(path)
            if before is None or (before.own, before.borrowed) != (page.own, page.borrowed):
                changed.add(path)
        for path in sitemaps[night - 1].keys() & sitemaps[night].keys() & truths[night].keys():
            if sitemaps[night][path] != sitemaps[night - 1][path]:
                if path not in changed:
                    yield path
                changed.discard(path)


def share(outcomes: Iterator[bool]) -> str:
    counted = list(outcomes)
    return f"{sum(counted) / len(counted):.0%} of {len(counted)}"


def score(truths: list[Truth], sitemaps: list[Sitemap]) -> str:
    return (
        f"new pages listed the same night {share(new_pages_listed(truths, sitemaps, 1))}, "
        f"within two {share(new_pages_listed(truths, sitemaps, 2))}; "
        f"edits dated within three {share(edits_dated(truths, sitemaps))}; "
        f"{len(set(dropped(truths, sitemaps)))} real pages dropped; "
        f"{len(set(falsely_dated(truths, sitemaps)))} falsely dated"
    )


def rows(kind: str, seed: int) -> Iterator[tuple[str, str]]:
    truths, sitemaps = live(Server(KINDS[kind](seed)))
    name = f"Living {kind}"
    missing = truths[0].keys() - sitemaps["by use"][0].keys()
    yield f"{name}, first crawl", f"{len(truths[0]):,} real pages, {len(missing)} missing"
    for order in ORDERS:
        yield f"{name}, {order}", score(truths, sitemaps[order])
    yield f"{name}, cards", f"{bytes_for_cards(Path('by use/crawl.db')) / len(truths[-1]):.0f} bytes a real page"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    print(json.dumps(list(rows(arguments.kind, arguments.seed))))
