"""Follows old URLs through their redirects, from host to host, with the requests and retries of an audit."""

from dataclasses import dataclass, field
from http import HTTPStatus

from crawler.audit.moves import Appearance, Hop, MoveVerdict, judge_move
from crawler.errors import CrawlPaused
from crawler.fetch.confirmation import Confirmer, reading_rules
from crawler.fetch.dispatcher import POLL_SECONDS, Steps, sleep
from crawler.fetch.fetcher import Fetcher, Retrier, Task
from crawler.fetch.files import RobotsUnreadable, download_robots
from crawler.fetch.outage import may_be_an_outage
from crawler.fetch.visit import Visit
from crawler.junk.soft_404 import is_made_up, made_up_beside
from crawler.lastmod.comparison import Context
from crawler.net.client import MAX_REDIRECTS
from crawler.net.pace import Slowdown
from crawler.parse.page import ParsedPage
from crawler.sets import keep_latest
from crawler.urls.hosts import are_twins
from crawler.urls.normalise import is_index_file, normalised, origin_of, split
from crawler.urls.parameters import path_part
from crawler.urls.robots import GOOGLEBOT, Robots, product_token, rules_for
from storage.moves import MoveRow
from storage.records import FAILURES, GONE_STATUSES, Outcome, Url, UrlState

_REMEMBERED = 2000  # answers, and hosts
_SEVERAL = 3  # URLs. A host that fewer lead to neither slows nor pauses the check.
_PERMANENT_STATUSES = (301, 308)


@dataclass
class _Host:
    for_us: Robots | None = None  # until its robots.txt has been asked for
    for_google: Robots = field(default_factory=Robots)
    failure: RobotsUnreadable | None = None
    asked: int = 0
    answered: int = 0
    retrier: Retrier | None = None  # once it has answered enough to have an outage


class Tracer:
    def __init__(self, fetcher: Fetcher, on: str | None) -> None:
        """`on` stands in for each old URL's own origin."""
        self.new_origins: set[str] = set()  # whose robots.txt is waited for
        self._fetcher = fetcher
        self._options = fetcher.options
        self._on = on
        self._hosts: dict[str, _Host] = {}
        self._answers: dict[str, Hop] = {}  # many old URLs may lead to one page
        self._under_way: set[str] = set()

    @property
    def outage(self) -> Slowdown | None:
        notices = (host.retrier.outages.notice for host in self._hosts.values() if host.retrier)
        return next(filter(None, notices), None)

    def recall(self, row: MoveRow) -> None:
        """Takes an earlier run's word that a host has worked."""
        if row.hops:
            self._note_answer(self._first_to_ask(row.url))
        if row.final_status in (200, *GONE_STATUSES):
            self._note_answer(row.final_url)

    def check(self, old_url: str) -> Steps[MoveRow]:
        own_origin = origin_of(old_url)
        way = yield from self._follow(self._first_to_ask(old_url), own_origin)
        origin, path = split(way[-1].url)
        home = made_up = None
        if way[-1].verdict is MoveVerdict.KEPT:
            *_, home = yield from self._follow(f"{origin}/", own_origin)
            if not self._options.scope(origin).is_kept(path):
                made_up = yield from self._catch_all_for(way[-1].url, own_origin)
        return judge_move(old_url, way, home, made_up)

    def read_robots(self) -> None:
        """Reads the robots.txt of each new origin. It waits for its turns, so no other request may be open."""
        while self.new_origins:
            origin = self.new_origins.pop()
            host = self._host_at(origin)
            file = b""
            try:
                if not self._options.ignore_robots:
                    file = download_robots(origin, self._fetcher.scope.site, self._fetcher.dispatcher.sender) or b""
            except RobotsUnreadable as error:
                host.failure = error
            host.for_us = Robots(rules_for(file, product_token(self._options.user_agent)))
            host.for_google = Robots(rules_for(file, GOOGLEBOT))

    def _catch_all_for(self, url: str, own_origin: str) -> Steps[Hop]:
        """Its top folder may have one of its own. Deeper down, an id may name a page whatever follows it."""
        origin, target = split(url)
        top, _, beneath = path_part(target).strip("/").partition("/")
        if beneath and not is_index_file(f"/{beneath}"):
            in_folder = yield from self._answer_of(origin + made_up_beside(f"/{top}/page"))
            if in_folder.verdict is MoveVerdict.KEPT:
                return in_folder
        *_, at_root = yield from self._follow(origin + made_up_beside("/page"), own_origin)
        return at_root

    def _host_at(self, origin: str) -> _Host:
        return keep_latest(self._hosts, origin, self._hosts.get(origin) or _Host(), _REMEMBERED)

    def _first_to_ask(self, old_url: str) -> str:
        return self._on + split(old_url)[1] if self._on else old_url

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
        origin, target = split(url)
        if self._on is None or are_twins(origin, self._on):
            return url
        if are_twins(origin, own_origin):
            return self._on + target
        public_url = self._options.public_url
        return self._on + url.removeprefix(public_url) if public_url and url.startswith(f"{public_url}/") else url

    def _answer_of(self, url: str) -> Steps[Hop]:
        while url in self._under_way:
            yield from sleep(POLL_SECONDS)
        self._under_way.add(url)
        hop = self._answers.get(url) or (yield from self._ask(url))
        self._under_way.remove(url)
        return keep_latest(self._answers, url, hop, _REMEMBERED)

    def _ask(self, url: str) -> Steps[Hop]:
        origin, path = split(normalised(url))
        while (host := self._host_at(origin)).for_us is None:
            self.new_origins.add(origin)
            yield from sleep(POLL_SECONDS)
        if path != "/" and not is_made_up(path):  # as every host is asked for those
            host.asked += 1
        if host.failure:  # A host that has never answered is dead. One that answers with an error may be back soon.
            if host.retrier or (host.failure.status and host.asked >= _SEVERAL):
                raise CrawlPaused(str(host.failure))
            if origin == self._on:
                raise host.failure
            return Hop(url, MoveVerdict.DEAD, str(host.failure))
        if rule := host.for_google.rule_against(path):
            return Hop(url, MoveVerdict.NOT_INDEXABLE, f"it is forbidden to Googlebot by robots.txt ({rule[:200]})")
        if rule := host.for_us.rule_against(path):
            refusal = f"it is forbidden to this crawler, but not to Googlebot ({rule[:200]})"
            return Hop(url, MoveVerdict.NOT_CHECKED, refusal)
        if origin == self._fetcher.scope.site or host.asked >= _SEVERAL:
            pace = self._fetcher.dispatcher.pace
            pace.crawl_delay = max(pace.crawl_delay, host.for_us.delay)
        visit = yield from self._visit(url, host)
        return self._hop_of(url, visit)

    def _visit(self, url: str, host: _Host) -> Steps[Visit]:
        if host.retrier is None:
            visit = yield from self._fetcher.fetch_with_retries([url])
            if not may_be_an_outage(visit):
                self._note_answer(url)
                return visit
            if host.retrier is None:  # or else it has been seen to work meanwhile
                return visit
        try:
            return (yield from host.retrier.answer(Task(Url(0, url, 0, None, None, UrlState.QUEUED), None, None)))
        except CrawlPaused as pause:
            raise CrawlPaused(f"{origin_of(url)}: {pause}") from None

    def _note_answer(self, url: str) -> None:
        host = self._host_at(origin_of(url))
        host.answered += 1
        if host.answered == _SEVERAL:
            host.retrier = Retrier(self._fetcher, Confirmer(Context(reading_rules(self._options), 1)), url)

    def _hop_of(self, url: str, visit: Visit) -> Hop:
        page = visit.page
        location = visit.location
        if page and not location and page.meta_refresh != normalised(url):  # as to the same path on a twin
            location = page.meta_refresh
        if location:
            is_permanent = page.refreshes_at_once if page else visit.status in _PERMANENT_STATUSES
            verdict = MoveVerdict.MOVED if is_permanent else MoveVerdict.TEMPORARY
            return Hop(url, verdict, visit.detail or "meta refresh", visit.status, location)
        if page and page.script_redirect and page.script_redirect != normalised(url):
            return Hop(url, MoveVerdict.MOVED, "script", visit.status, page.script_redirect)
        if visit.outcome is Outcome.BLOCKED or visit.status == HTTPStatus.TOO_MANY_REQUESTS:
            return Hop(url, MoveVerdict.NOT_CHECKED, visit.detail or "the site refused", visit.status)
        if visit.outcome in FAILURES or (page is None and visit.status != 200):
            return Hop(url, MoveVerdict.DEAD, visit.detail or "no answer", visit.status)
        if page is None:
            return Hop(url, status=visit.status)
        content = None if page.digest is None else Appearance(page.facts.title, page.fingerprint, page.likeness)
        return Hop(url, *self._verdict_on(page), visit.status, content=content)

    def _verdict_on(self, page: ParsedPage) -> tuple[MoveVerdict, str]:
        if page.facts.says_not_found:
            return MoveVerdict.DEAD, "a soft 404: the page says that it was not found"
        if page.facts.noindex and not self._options.ignore_noindex:
            return MoveVerdict.NOT_INDEXABLE, f"it is marked noindex: {page.facts.noindex}"
        if page.canonical:
            return MoveVerdict.NOT_INDEXABLE, f"it names another URL as canonical: {page.canonical}"
        if page.facts.canonical_origin and not self._on:
            return MoveVerdict.NOT_INDEXABLE, f"its canonical is on {page.facts.canonical_origin}"
        return MoveVerdict.KEPT, ""
