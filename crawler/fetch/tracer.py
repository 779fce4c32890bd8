"""Follows old URLs through their redirects, from host to host, with the requests and retries of an audit."""

from collections.abc import Container
from dataclasses import dataclass
from typing import TypeVar

from crawler.audit.moves import Hop, judge_move
from crawler.errors import CrawlFailed, CrawlPaused
from crawler.fetch.confirmation import Confirmer, reading_rules
from crawler.fetch.dispatcher import POLL_SECONDS, Steps, sleep
from crawler.fetch.fetcher import Fetcher, Retrier, Task
from crawler.fetch.files import download_robots
from crawler.fetch.outage import may_be_an_outage
from crawler.fetch.visit import Visit
from crawler.lastmod.comparison import Context
from crawler.net.client import MAX_REDIRECTS
from crawler.net.pace import Slowdown
from crawler.parse.page import ParsedPage
from crawler.urls.normalise import normalised, origin_of, split
from crawler.urls.robots import GOOGLEBOT, Robots, product_token, rules_for
from storage.moves import MoveRow
from storage.records import FAILURES, Url, UrlState

_REMEMBERED = 2000  # answers, and hosts
_PERMANENT_STATUSES = (301, 308)

_Value = TypeVar("_Value")


@dataclass
class _Host:
    for_us: Robots
    for_google: Robots
    failure: str | None = None  # of its robots.txt
    retrier: Retrier | None = None  # once it has answered, as only then can it have an outage


class Tracer:
    def __init__(self, fetcher: Fetcher, on: str | None, known_to_work: Container[str]) -> None:
        """`on` stands in for each old URL's own origin. `known_to_work` are origins that answered an earlier run."""
        self.new_origins: set[str] = set()  # whose robots.txt is waited for
        self._fetcher = fetcher
        self._options = fetcher.options
        self._on = on
        self._known_to_work = known_to_work
        self._confirmer = Confirmer(Context(reading_rules(self._options), 1))
        self._hosts: dict[str, _Host] = {}
        self._answers: dict[str, Hop] = {}  # many old URLs may lead to one page
        self._under_way: set[str] = set()

    @property
    def outage(self) -> Slowdown | None:
        notices = (host.retrier.outages.notice for host in self._hosts.values() if host.retrier)
        return next(filter(None, notices), None)

    def check(self, old_url: str) -> Steps[MoveRow]:
        own_origin = origin_of(old_url)
        way = yield from self._follow(old_url, own_origin)
        home = None
        if len(way) > 1 and way[-1].status == 200:
            way_home = yield from self._follow(f"{origin_of(way[-1].url)}/", own_origin)
            home = way_home[-1].url
        return judge_move(old_url, way, home)

    def read_robots(self) -> None:
        """Of the new origins. It waits for its turns, so no other request may be open."""
        while self.new_origins:
            origin = self.new_origins.pop()
            _remember(self._hosts, origin, self._host_at(origin))

    def _host_at(self, origin: str) -> _Host:
        sender = self._fetcher.dispatcher.sender
        try:
            file = None if self._options.ignore_robots else download_robots(origin, self._fetcher.scope.site, sender)
        except CrawlFailed as error:
            if origin in self._known_to_work:
                raise CrawlPaused(str(error)) from None
            if origin == self._on:
                raise
            return _Host(Robots(), Robots(), str(error))
        for_us = Robots(rules_for(file or b"", product_token(self._options.user_agent)))
        sender.pace.crawl_delay = max(sender.pace.crawl_delay, for_us.delay)
        return _Host(for_us, Robots(rules_for(file or b"", GOOGLEBOT)))

    def _follow(self, first_url: str, own_origin: str) -> Steps[list[Hop]]:
        way: list[Hop] = []
        url: str | None = first_url
        while url and len(way) <= MAX_REDIRECTS:
            url = self._where_to_ask(url, own_origin)
            if any(hop.url == url for hop in way):
                break
            way.append((yield from self._answer_of(url)))
            url = way[-1].location
        return way

    def _where_to_ask(self, url: str, own_origin: str) -> str:
        """A staging site may redirect to the address that it will have."""
        for root in filter(None, (self._options.public_url, own_origin)):
            if self._on and url.startswith(f"{root}/"):
                return self._on + url.removeprefix(root)
        return url

    def _answer_of(self, url: str) -> Steps[Hop]:
        while url in self._under_way:
            yield from sleep(POLL_SECONDS)
        hop = self._answers.get(url)
        if hop is None:
            self._under_way.add(url)
            hop = yield from self._ask(url)
            self._under_way.remove(url)
        _remember(self._answers, url, hop)
        return hop

    def _ask(self, url: str) -> Steps[Hop]:
        origin, path = split(normalised(url))
        while origin not in self._hosts:
            self.new_origins.add(origin)
            yield from sleep(POLL_SECONDS)
        host = self._hosts[origin]
        _remember(self._hosts, origin, host)
        if host.failure:
            return Hop(url, failure=host.failure)
        for robot, robots in (("Googlebot", host.for_google), ("this crawler", host.for_us)):
            if rule := robots.rule_against(path):
                return Hop(url, barrier=f"it is forbidden to {robot} by robots.txt ({rule[:200]})")
        if host.retrier:
            visit = yield from host.retrier.answer(Task(Url(0, url, 0, None, None, UrlState.QUEUED), None, None))
        else:
            visit = yield from self._fetcher.fetch_with_retries([url])
            if not host.retrier and not may_be_an_outage(visit):
                host.retrier = Retrier(self._fetcher, self._confirmer, url)
        return self._hop_of(url, visit)

    def _hop_of(self, url: str, visit: Visit) -> Hop:
        hop = Hop(url, visit.status)
        page = visit.page
        location = visit.location
        if page and not location and page.meta_refresh != normalised(url):  # as to the same path on a twin
            location = page.meta_refresh
        if location:
            is_permanent = page.refreshes_at_once if page else visit.status in _PERMANENT_STATUSES
            return hop._replace(location=location, how=visit.detail or "meta refresh", is_permanent=is_permanent)
        if visit.outcome in FAILURES or (page is None and visit.status != 200):
            return hop._replace(failure=visit.detail or "no answer")
        if page and page.facts.says_not_found:
            return hop._replace(failure="a soft 404: the page says that it was not found")
        return hop._replace(barrier=page and self._barrier_in(page))

    def _barrier_in(self, page: ParsedPage) -> str | None:
        if page.facts.noindex and not self._options.ignore_noindex:
            return f"it is marked noindex: {page.facts.noindex}"
        if page.canonical:
            return f"it names another URL as canonical: {page.canonical}"
        if page.facts.canonical_origin and not self._on:
            return f"its canonical is on {page.facts.canonical_origin}"
        return None


def _remember(latest: dict[str, _Value], key: str, value: _Value) -> None:
    latest.pop(key, None)
    latest[key] = value
    if len(latest) > _REMEMBERED:
        del latest[next(iter(latest))]
