"""From the start URLs to the site that they lead to. An audit may be given sitemaps among them."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from crawler.config.options import Options
from crawler.crawling.plan import Mode, Run, holds_another_site
from crawler.crawling.walls import is_moved_by_a_wall
from crawler.errors import CrawlFailed, CrawlPaused, UsageError
from crawler.fetch.fetcher import Fetcher
from crawler.fetch.files import advice_on, fetch_robots
from crawler.fetch.reuse import find_option_set, is_usable
from crawler.fetch.visit import Visit
from crawler.net.client import MAX_REDIRECTS, Response
from crawler.net.failures import FailureKind
from crawler.sitemaps.document import MAX_READ_BYTES
from crawler.urls.hosts import are_twins, may_lead_to
from crawler.urls.normalise import normalised, origin_of, split
from crawler.urls.parameters import path_part
from crawler.urls.robots import Robots
from crawler.urls.scope import Scope, has_scheme, root_folder, start_url
from storage import queries
from storage.records import DENIED_STATUSES, FAILURES, Outcome, Page

_SITEMAP_ENDINGS = (".xml", ".gz", ".txt", ".rss", ".atom")
_SITEMAP_ROOT = re.compile(rb"<(urlset|sitemapindex)\b")


@dataclass(frozen=True)
class Start:
    site: str
    robots: Robots
    paths: list[str]  # of the start pages, with their redirects
    root_folders: list[str]
    visits: dict[str, Visit] = field(default_factory=dict)  # made on the way, by path
    sitemaps: list[str] = field(default_factory=list)  # that an audit was given
    robots_read_at: float = field(default_factory=time.monotonic)

    def without_ids(self, scope: Scope) -> "Start":
        """Its pages were read with no regard to learned ids, so they are fetched again if there are any."""
        if not scope.volatile_ids:
            return self
        return replace(self, paths=list(dict.fromkeys(map(scope.without_ids, self.paths))), visits={})


class _NoStartPage(CrawlFailed):
    """The site answers, but has no page to start from there."""


def stored_start(run: Run) -> Start:
    """Only robots.txt is read again."""
    crawl = run.state.crawl
    try:
        robots = fetch_robots(crawl.site, run.options, run.dispatcher.sender, crawl.robots)
    except CrawlFailed as error:
        raise CrawlPaused(str(error)) from None
    return Start(crawl.site, robots, crawl.start_paths, crawl.root_folders)


class StartFinder:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._options = run.options
        self._sender = run.dispatcher.sender
        self._before = run.plan.before

    def find(self) -> Start:
        run, before = self._run, self._before
        urls = run.plan.wanted.start_urls
        if run.plan.mode is Mode.START:
            return self._from_urls(urls)
        # One dropped connection must not take an https site, and its credentials, to http.
        start = self._from_urls([start_url(url) for url in urls] if before.site.startswith("https:") else urls)
        if not are_twins(start.site, before.site):
            raise holds_another_site(before, self._options)
        scope = run.scope(start.site)
        has_moved = start.without_ids(scope).paths != before.start_paths
        if has_moved and (start.site, urls) == (before.site, before.start_urls):
            fetcher = run.fetcher(before, start.robots)
            if is_moved_by_a_wall(run.state, fetcher, start.paths, start.visits.values()):  # as to its login page
                start = replace(start, paths=before.start_paths, root_folders=before.root_folders, visits={})
        return start.without_ids(scope)

    def _from_urls(self, urls: Sequence[str]) -> Start:
        """The first URL decides the site. If that is a sitemap, the site's root is a start page, as far as it works."""
        if not self._before.is_audit:
            return self._from_pages(urls, needs_page=True)
        urls = [self._with_working_scheme(url) for url in urls]
        urls = [f"{origin_of(url)}/" if split(url)[1] == "/robots.txt" else url for url in urls]
        sitemaps = [url for url in urls if self._is_sitemap(url, origin_of(urls[0]))]
        pages = [url for url in urls if url not in sitemaps]
        starts_with_a_page = urls[0] in pages
        if not starts_with_a_page:
            pages.insert(0, origin_of(urls[0]) + "/")
        needs_page = starts_with_a_page and not self._options.sitemap_file
        return replace(self._from_pages(pages, needs_page=needs_page), sitemaps=sitemaps)

    def _from_pages(self, urls: Sequence[str], *, needs_page: bool) -> Start:
        first, *others = urls
        start = self._follow(self._with_working_scheme(first), needs_page=needs_page)
        start = self._on_canonical_twin(start) or start
        paths = list(start.paths)
        folders = list(start.root_folders)
        for url in map(normalised, map(start_url, others)):
            path = _path_on_site(url, start_url(first), self._options.scope(start.site))
            paths.append(path)
            folders.append(root_folder(path, self._final_path(path, start)))
        return replace(start, paths=list(dict.fromkeys(paths)), root_folders=folders)

    def _with_working_scheme(self, text: str) -> str:
        url = start_url(text)
        if has_scheme(text):
            return url
        failure = self._sender.try_once(f"{origin_of(url)}/robots.txt").failure
        # A bad certificate is for the user to hear of, not a reason to go on in the clear.
        if failure and failure.kind in (FailureKind.NO_ANSWER, FailureKind.TIMED_OUT):
            return start_url(f"http://{text.strip()}")
        return url

    def _is_sitemap(self, url: str, site: str) -> bool:
        target = split(url)[1]
        if path_part(target).lower().endswith(_SITEMAP_ENDINGS):
            return True
        return target != "/" and bool(self._sender.get(url, site, _is_no_page).body)

    def _follow(self, first_url: str, *, needs_page: bool) -> Start:
        """The first URL's redirects decide which origin is the site."""
        url: str | None = first_url
        start = Start("", Robots(), [], [])
        asked: set[str] = set()
        try:
            while url and len(asked) <= MAX_REDIRECTS:
                site, target = split(normalised(url))
                if site != start.site:
                    start = Start(site, fetch_robots(site, self._options, self._sender), [], [])
                path = self._options.scope(site).path_of(site + target) or target
                if site + path in asked:  # a loop, which may yet turn out to be a cookie gate
                    break
                asked.add(site + path)
                start.visits[path] = self._fetch_start_page(url, path, start)
                url = self._next_url(first_url, start.visits[path], site)
        except _NoStartPage:
            if needs_page:
                raise
        folder = root_folder(split(normalised(first_url))[1], path)
        return replace(start, paths=list(start.visits) or [path], root_folders=[folder])

    def _fetch_start_page(self, written: str, path: str, start: Start) -> Visit:
        url = start.site + path
        if not start.robots.allows(path):
            rule = start.robots.rule_against(path)
            raise _NoStartPage(f"robots.txt forbids {url} ({rule}). If the site is yours, pass --ignore-robots.")
        fetcher = self._fetcher(start)
        visit = fetcher.fetch_now((path, fetcher.scope.spelling_of(written)), self._stored_page(url))
        if problem := _why_no_start(visit, self._options):
            may_pass = visit.failure is not None and visit.status != 500
            error = CrawlFailed if may_pass else _NoStartPage
            raise error(f"Cannot start from {url}: {problem}")
        return visit

    def _next_url(self, first_url: str, visit: Visit, site: str) -> str | None:
        target = visit.location or (visit.page.meta_refresh if visit.page else None)  # as to the same path on a twin
        if target is None:
            return None
        public_url = self._options.public_url
        is_public = public_url is not None and origin_of(target) == origin_of(public_url + "/")
        if is_public and (path := self._options.scope(site).path_of(target)):
            return site + path
        if not may_lead_to(origin_of(first_url), origin_of(target)):
            raise _NoStartPage(
                f"{first_url} redirects to another site, {target}. If that is the site you want, start from there."
            )
        return target

    def _on_canonical_twin(self, start: Start) -> Start | None:
        """The same start on the twin that its page names as canonical, if that answers with the page itself."""
        twin = _twin_named_by(start)
        if twin is None or self._options.public_url:
            return None
        if self._sender.settings.credentials and start.site.startswith("https:") and twin.startswith("http:"):
            return None
        url = twin + start.paths[-1]
        try:
            moved = self._follow(url, needs_page=True)
        except CrawlFailed as error:
            if self._stored_page(url) and not isinstance(error, _NoStartPage):  # its outage must not move a crawl back
                raise
            moved = None
        if moved and moved.site == twin and _twin_named_by(moved) is None:
            return replace(moved, root_folders=start.root_folders)
        self._sender.pace.crawl_delay = start.robots.delay
        return None

    def _final_path(self, path: str, start: Start) -> str:
        """Where a further start page redirects, if --no-parent has to know."""
        if not self._options.no_parent or path.endswith("/") or not start.robots.allows(path):
            return path
        fetcher = self._fetcher(start)
        target = fetcher.fetch_now([path]).redirects_to
        return (target and fetcher.scope.path_of(target)) or path

    def _stored_page(self, url: str) -> Page | None:
        """One to make the request conditional on. Not if it has no links, as it may be a maintenance page."""
        site, path = split(url)
        if self._run.plan.mode is Mode.START or site != self._before.site:
            return None
        page = queries.page_by_path(self._run.state.db, path)
        if page is None or page.answer.outcome is not Outcome.PAGE or not page.links.followed:
            return None
        option_set = find_option_set(self._run.state, self._run.plan.wanted.options)
        return page if is_usable(page, option_set, self._options.max_page_bytes) else None

    def _fetcher(self, start: Start) -> Fetcher:
        return Fetcher(self._run.dispatcher, self._options, self._options.scope(start.site), start.robots.allows)


def _is_no_page(response: Response) -> bool:
    if "html" not in response.headers.get("content-type", "html").lower():
        return True
    start = next(iter(response.chunks(MAX_READ_BYTES)), b"")
    return bool(_SITEMAP_ROOT.search(start[:2000]))  # a script that names no type gets text/html


def _twin_named_by(start: Start) -> str | None:
    visit = start.visits.get(start.paths[-1])
    named = visit.page.facts.canonical_origin if visit and visit.page else None
    return named if named and named != start.site and are_twins(named, start.site) else None


def _path_on_site(url: str, first_url: str, scope: Scope) -> str:
    path = scope.path_of(url)
    if path is None and origin_of(url) == origin_of(first_url):  # it moves with the first
        path = scope.path_of(scope.site + split(url)[1])
    if path is None:
        raise UsageError(f"{url} is not on {scope.site}. Give each site a command and a --db of its own.")
    return path


def _why_no_start(visit: Visit, options: Options) -> str | None:
    """The cause and the next step, if a crawl cannot start from this answer."""
    if visit.outcome is Outcome.NOT_HTML and not options.from_sitemap:
        advice = "Start from an HTML page; to start from a sitemap, add --from-sitemap."
        return f"it is not HTML ({visit.detail}). {advice}"
    if visit.outcome is Outcome.TOO_LARGE:
        advice = "Raise --max-page-size."
    elif visit.status in DENIED_STATUSES and visit.outcome is not Outcome.BLOCKED:
        advice = "If the site needs credentials, pass --auth or --header; if it turns crawlers away, see --user-agent."
    elif visit.outcome in FAILURES:
        advice = advice_on(visit.status, visit.failure)
    else:
        return None
    return f"{visit.detail}. {advice}"
