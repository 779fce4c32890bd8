"""From the start URLs as typed to the site they lead to, and its robots.txt."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from crawler.config.options import Options
from crawler.crawling.courier import Courier
from crawler.crawling.fetcher import Fetcher
from crawler.crawling.rules import reading_for
from crawler.crawling.visit import Visit, judge_status, no_answer
from crawler.errors import CrawlFailed, UsageError
from crawler.net.http import MAX_REDIRECTS, FetchError, client_for
from crawler.net.robots import MAX_BYTES, Robots, product_token, rules_for
from crawler.reasons import FAILURES, PAGE, Reason
from crawler.urls.normalise import folder_of, may_lead_to, origin_of, resolve, split
from storage.records import Page

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:/|(mailto|tel|data|javascript):", re.I)


@dataclass(frozen=True)
class Landing:
    site: str
    robots: Robots
    starts: list[str]
    roots: list[str]
    visits: dict[str, Visit] = field(default_factory=dict)  # made on the way, by path


def start_url(typed: str) -> str:
    """The URL that `typed` stands for; https if it names no scheme."""
    text = typed.strip()
    url = resolve(text if _SCHEME.match(text) else f"https://{text}") if not re.match(r"\.|/(?!/)", text) else None
    if not url and "@" in text:
        raise UsageError(f"'...@{text.rpartition('@')[2]}' is not an http(s) URL. If it holds a password, use --auth.")
    if not url:
        raise UsageError(f"{text!r} is not an http(s) URL. Give one such as https://example.com/.")
    return url


def check_one_site(typed: Sequence[str]) -> None:
    first, *others = (origin_of(start_url(url)) for url in typed)
    for other in others:
        if not may_lead_to(first, other):
            raise UsageError(
                f"{first} and {other} are different sites. Crawl each with a --db and --output of its own."
            )


def advice(result: Visit) -> str:
    if result.certificate:
        return "Name its authority with --ca-bundle, or skip the check with --insecure."
    if result.outcome == Reason.BLOCKED:
        return "Let this crawler through the firewall, by its address or by a secret --header."
    if result.status in (401, 403):
        return "If the site needs credentials, pass --auth or --header; if it turns crawlers away, see --user-agent."
    if result.outcome == Reason.NOT_HTML:
        return "Start from an HTML page; to start from a sitemap, add --from-sitemap."
    if result.outcome == Reason.TOO_LARGE:
        return "Raise --max-page-size."
    return "Check the URL, and that the site is up."


def read_robots(site: str, options: Options, courier: Courier) -> Robots:
    """Raises CrawlFailed if the site will not say what is allowed. Sets the courier's Crawl-delay."""
    if options.ignore_robots:
        return Robots()
    url, body = f"{site}/robots.txt", bytearray()
    for _ in range(10):
        result = courier.patiently(partial(_download, url, site, courier, body))
        if not result.location:
            break
        url = result.location
    if result.temporary and (result.status is None or result.status == 429 or result.status >= 500):
        hint = advice(result) if result.status is None else "Try again later, or pass --ignore-robots."
        raise CrawlFailed(f"Cannot read {site}/robots.txt: {result.detail}. {hint}")
    robots = Robots(rules_for(bytes(body), product_token(options.user_agent)) if result.outcome == PAGE else "")
    courier.pacer.crawl_delay = robots.delay
    return robots


def _download(url: str, site: str, courier: Courier, body: bytearray) -> Visit:
    body.clear()
    try:
        with client_for(courier.access).open(url, courier.access.headers_for(url, site)) as response:
            if (result := judge_status(response)) and not 200 < response.status < 300:
                response.discard()
                return result
            for chunk in response.chunks(2 * MAX_BYTES):
                body += chunk
                if len(body) > MAX_BYTES:
                    break
    except FetchError as error:
        return no_answer(error)
    return Visit(PAGE)


def find_site(
    typed: Sequence[str], options: Options, courier: Courier, stored: Callable[[str], Page | None]
) -> Landing:
    """Follows the first start URL to where it ends. `stored(url)` gives a page to make the request conditional on."""
    landing = _follow(_with_scheme(typed[0], courier), options, courier, stored)
    scope = options.scope(landing.site)
    starts, roots = list(landing.starts), list(landing.roots)
    for url in map(start_url, typed[1:]):
        path = scope.path_of(url)
        if path is None and origin_of(url) == origin_of(start_url(typed[0])):
            path = scope.path_of(landing.site + split(url)[1])
        if path is None:
            raise UsageError(f"{url} is not on {landing.site}. Crawl each site with a --db and --output of its own.")
        starts.append(path)
        end = path
        if options.no_parent and not path.endswith("/") and landing.robots.allows(path):
            result = Fetcher(courier, reading_for(options, landing.site), landing.robots.allows).fetch(path, None)
            end = (result.location and scope.path_of(result.location)) or path
        roots.append(_root(path, end))
    return replace(landing, starts=list(dict.fromkeys(starts)), roots=roots)


def _with_scheme(typed: str, courier: Courier) -> str:
    url = start_url(typed)
    if _SCHEME.match(typed.strip()):
        return url
    result = courier.once(lambda: _download(f"{origin_of(url)}/robots.txt", "", courier, bytearray()))
    # A bad certificate is for the user to hear of, not a reason to go on in the clear.
    return (
        start_url(f"http://{typed.strip()}")
        if result.outcome == Reason.NETWORK_ERROR and not result.certificate
        else url
    )


def _follow(start: str, options: Options, courier: Courier, stored: Callable[[str], Page | None]) -> Landing:
    url, site, robots = start, "", Robots()
    visits: dict[str, Visit] = {}
    asked: set[str] = set()
    for _ in range(MAX_REDIRECTS + 1):
        if origin_of(url) != site:
            site, visits = origin_of(url), {}
            robots = read_robots(site, options, courier)
        reading = reading_for(options, site)
        path = reading.scope.place(url)
        if site + path in asked:
            break  # a loop, which may yet turn out to be a cookie gate
        asked.add(site + path)
        if not robots.allows(path):
            raise CrawlFailed(
                f"robots.txt forbids {site}{path} ({robots.rule_against(path)}). If the site is yours, "
                "pass --ignore-robots."
            )
        result = visits[path] = Fetcher(courier, reading, robots.allows).fetch(path, stored(site + path))
        if result.outcome in (*FAILURES, Reason.TOO_LARGE) or (
            result.outcome == Reason.NOT_HTML and not options.from_sitemap
        ):
            problem = f"it is not HTML ({result.detail})" if result.outcome == Reason.NOT_HTML else result.detail
            raise CrawlFailed(f"Cannot start from {site}{path}: {problem}. {advice(result)}")
        target = result.location or (result.facts and result.facts.refresh)
        if not target:
            break
        url = _next_hop(start, target, options, site)
    return Landing(site, robots, list(visits) or [split(url)[1]], [_root(split(start)[1], path)], visits)


def _next_hop(start: str, target: str, options: Options, site: str) -> str:
    published = options.public_url and origin_of(target) == origin_of(options.public_url + "/")
    if published and (path := options.scope(site).path_of(target)):
        return site + path
    if not may_lead_to(origin_of(start), origin_of(target)):
        raise CrawlFailed(
            f"{start} redirects to another site, {target}. If that is the site to crawl, start from there."
        )
    return target


def _root(path: str, end: str) -> str:
    """The folder for --no-parent: /docs/ for /docs if it leads there, and the new folder for one that moved."""
    return next(folder for folder in (path + "/", folder_of(path), folder_of(end)) if end.startswith(folder))
