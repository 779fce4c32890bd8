"""Fetching robots.txt."""

from crawler.config.options import Options
from crawler.errors import CrawlFailed
from crawler.net.client import Response
from crawler.net.failures import FailureKind, TemporaryFailure
from crawler.net.sender import RequestSender
from crawler.urls.robots import MAX_BYTES, Robots, product_token, rules_for

_MAX_REDIRECTS = 9


def fetch_robots(site: str, options: Options, sender: RequestSender) -> Robots:
    """Raises CrawlFailed if the site will not say what is allowed. Sets the sender's Crawl-delay."""
    if options.ignore_robots:
        return Robots()
    answer = sender.get(f"{site}/robots.txt", site, _read_start, _MAX_REDIRECTS)
    problem = f"Cannot read {site}/robots.txt: {answer.detail}."
    if answer.status is None:
        raise CrawlFailed(f"{problem} {connection_advice(answer.failure)}")
    if answer.status == 429 or answer.status >= 500:
        raise CrawlFailed(f"{problem} Try again later, or pass --ignore-robots.")
    robots = Robots(rules_for(answer.body or b"", product_token(options.user_agent)))
    sender.limiter.crawl_delay = robots.delay
    return robots


def _read_start(response: Response) -> bytes:
    body = bytearray()
    for chunk in response.chunks(2 * MAX_BYTES):
        body += chunk
        if len(body) > MAX_BYTES:
            break
    return bytes(body)


def connection_advice(failure: TemporaryFailure | None) -> str:
    if failure and failure.kind is FailureKind.UNTRUSTED_CERTIFICATE:
        return "Name its authority with --ca-bundle, or skip the check with --insecure."
    return "Check the URL, and that the site is up."
