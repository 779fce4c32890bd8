"""From the start URLs to the site that they lead to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from crawler.config.options import Options
from crawler.crawling.fetcher import Fetcher
from crawler.crawling.loader import FetchResult
from crawler.crawling.robots import advice_on, fetch_robots
from crawler.crawling.session import Session
from crawler.errors import CrawlFailed, UsageError
from crawler.net.client import Response
from crawler.net.download import download
from crawler.net.failures import FailureKind
from crawler.net.redirects import follow_redirects
from crawler.net.sender import RequestSender
from crawler.urls.hosts import are_twins, may_lead_to
from crawler.urls.normalise import normalised, origin_of, split
from crawler.urls.robots import Robots
from crawler.urls.scope import Scope, has_scheme, root_folder, start_url
from storage.records import DENIED_STATUSES, FAILURES, Outcome, Page

StoredPage = Callable[[str], Page | None]


@dataclass(frozen=True)
class ResolvedStart:
    site: str
    robots: Robots
    paths: list[str]  # of the start pages, with their redirects
    root_folders: list[str]
    fetched: dict[str, FetchResult] = field(default_factory=dict)  # on the way, by path
    sitemaps: list[str] = field(default_factory=list)  # that an audit was given

    def without_ids(self, scope: Scope) -> "ResolvedStart":
        """Its pages were read with no regard to learned ids, so they are fetched again if there are any."""
        if not scope.volatile_ids:
            return self
        return replace(self, paths=list(dict.fromkeys(map(scope.without_ids, self.paths))), fetched={})


def resolve_start(
    start_urls: Sequence[str], options: Options, session: Session, stored_page: StoredPage, *, needs_page: bool = True
) -> ResolvedStart:
    """Follows the first URL to where it ends. `stored_page(url)` gives a page to make the request conditional on."""
    first, *others = start_urls
    start = _FirstUrl(with_working_scheme(first, session.sender), options, session, stored_page).follow(needs_page)
    start = _on_canonical_twin(start, options, session, stored_page) or start
    paths = list(start.paths)
    folders = list(start.root_folders)
    for url in map(normalised, map(start_url, others)):
        path = _path_on_site(url, start_url(first), options, start.site)
        paths.append(path)
        folders.append(root_folder(path, _final_path(path, options, session, start)))
    return replace(start, paths=list(dict.fromkeys(paths)), root_folders=folders)


def _on_canonical_twin(
    start: ResolvedStart, options: Options, session: Session, stored_page: StoredPage
) -> ResolvedStart | None:
    """The same start on the twin that its page names as canonical, if that answers with the page itself."""
    twin = _twin_named_by(start)
    if twin is None or options.public_url:
        return None
    if session.sender.client.settings.credentials and start.site.startswith("https:") and twin.startswith("http:"):
        return None
    url = twin + start.paths[-1]
    try:
        moved = _FirstUrl(url, options, session, stored_page).follow(needs_page=True)
    except CrawlFailed as error:
        if stored_page(url) and not isinstance(error, _NoStartPage):  # its outage must not move a crawl back
            raise
        moved = None
    if moved and moved.site == twin and _twin_named_by(moved) is None:
        return replace(moved, root_folders=start.root_folders)
    session.sender.limiter.crawl_delay = start.robots.delay
    return None


def _twin_named_by(start: ResolvedStart) -> str | None:
    result = start.fetched.get(start.paths[-1])
    named = result.page.canonical_origin if result and result.page else None
    return named if named and named != start.site and are_twins(named, start.site) else None


def with_working_scheme(text: str, sender: RequestSender) -> str:
    url = start_url(text)
    if has_scheme(text):
        return url
    probe = f"{origin_of(url)}/robots.txt"
    headers = sender.client.settings.headers
    answer = sender.send(partial(download, sender.client, probe, None, headers, Response.discard))
    # A bad certificate is for the user to hear of, not a reason to go on in the clear.
    if answer.failure and answer.failure.kind in (FailureKind.NO_ANSWER, FailureKind.TIMED_OUT):
        return start_url(f"http://{text.strip()}")
    return url


def _path_on_site(url: str, first_url: str, options: Options, site: str) -> str:
    scope = options.scope(site)
    path = scope.path_of(url)
    if path is None and origin_of(url) == origin_of(first_url):  # it moves with the first
        path = scope.path_of(site + split(url)[1])
    if path is None:
        raise UsageError(f"{url} is not on {site}. Crawl each site with a --db and --output of its own.")
    return path


def _final_path(path: str, options: Options, session: Session, start: ResolvedStart) -> str:
    """Where a further start page redirects, if --no-parent has to know."""
    if not options.no_parent or path.endswith("/") or not start.robots.allows(path):
        return path
    fetcher = Fetcher(session, options, options.scope(start.site), start.robots.allows)
    result = fetcher.fetch(path, None, session.sender.send_with_retries)
    target = options.scope(start.site).path_of(result.location) if result.location else None
    return target or path


class _NoStartPage(CrawlFailed):
    """The site answers, but has no page to start from there."""


class _FirstUrl:
    """Its redirects decide which origin is the site."""

    def __init__(self, url: str, options: Options, session: Session, stored_page: StoredPage) -> None:
        self._url = url
        self._options = options
        self._session = session
        self._stored_page = stored_page
        self._site = ""
        self._robots = Robots()
        self._path = ""
        self._fetched: dict[str, FetchResult] = {}
        self._asked: set[str] = set()

    def follow(self, needs_page: bool) -> ResolvedStart:
        try:
            follow_redirects(self._url, self._fetch, self._next_url)
        except _NoStartPage:
            if needs_page:
                raise
        folder = root_folder(split(normalised(self._url))[1], self._path)
        return ResolvedStart(self._site, self._robots, list(self._fetched) or [self._path], [folder], self._fetched)

    def _move_to(self, url: str) -> None:
        site, target = split(normalised(url))
        if site != self._site:
            self._site = site
            self._fetched = {}
            self._robots = fetch_robots(site, self._options, self._session.sender)
        self._path = self._options.scope(site).path_of(site + target) or target

    def _fetch(self, url: str) -> FetchResult:
        self._move_to(url)
        scope = self._options.scope(self._site)
        spellings = (self._path, scope.spelling_of(url))
        url = self._site + self._path
        self._asked.add(url)
        if not self._robots.allows(self._path):
            rule = self._robots.rule_against(self._path)
            raise _NoStartPage(f"robots.txt forbids {url} ({rule}). If the site is yours, pass --ignore-robots.")
        fetcher = Fetcher(self._session, self._options, scope, self._robots.allows)
        result = fetcher.fetch_as_any(spellings, self._stored_page(url), self._session.sender.send_with_retries)
        if problem := _why_no_start(result, self._options):
            may_be_an_outage = result.failure is not None and result.status != 500
            error = CrawlFailed if may_be_an_outage else _NoStartPage
            raise error(f"Cannot start from {url}: {problem}")
        self._fetched[self._path] = result
        return result

    def _next_url(self, result: FetchResult) -> str | None:
        target = result.written_location or result.location
        if target is None and result.page:
            target = result.page.meta_refresh  # to the same path on a twin
        if target is None:
            return None
        url = self._on_this_site(target)
        self._move_to(url)
        if self._site + self._path in self._asked:
            return None  # a loop, which may yet turn out to be a cookie gate
        return url

    def _on_this_site(self, target: str) -> str:
        public_url = self._options.public_url
        is_public = public_url is not None and origin_of(target) == origin_of(public_url + "/")
        if is_public and (path := self._options.scope(self._site).path_of(target)):
            return self._site + path
        if not may_lead_to(origin_of(self._url), origin_of(target)):
            raise _NoStartPage(
                f"{self._url} redirects to another site, {target}. If that is the site to crawl, start from there."
            )
        return target


def _why_no_start(result: FetchResult, options: Options) -> str | None:
    """The cause and the next step, if a crawl cannot start from this answer."""
    if result.outcome is Outcome.NOT_HTML and not options.from_sitemap:
        advice = "Start from an HTML page; to start from a sitemap, add --from-sitemap."
        return f"it is not HTML ({result.detail}). {advice}"
    if result.outcome is Outcome.TOO_LARGE:
        advice = "Raise --max-page-size."
    elif result.status in DENIED_STATUSES and result.outcome is not Outcome.BLOCKED:
        advice = "If the site needs credentials, pass --auth or --header; if it turns crawlers away, see --user-agent."
    elif result.outcome in FAILURES:
        advice = advice_on(result.status, result.failure)
    else:
        return None
    return f"{result.detail}. {advice}"
