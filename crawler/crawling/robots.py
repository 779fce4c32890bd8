"""Fetching robots.txt."""

import re
from contextlib import suppress

from crawler.config.options import Options
from crawler.errors import CrawlFailed
from crawler.net.client import Response
from crawler.net.download import ORIGIN_DOWN_STATUSES
from crawler.net.failures import FailureKind, TemporaryFailure, TooLarge
from crawler.net.sender import RequestSender
from crawler.urls.robots import MAX_BYTES, Robots, product_token, rules_for
from storage.records import GONE_STATUSES

_MAX_REDIRECTS = 9
_FIELD = re.compile(rb"(?:user[- ]?agent|site-?map)\s*:", re.I)
_OUTAGE = "The site has an outage. Try again later."
_ADVICE = {
    429: "The site is refusing requests for now. Try again later.",
    502: _OUTAGE,
    503: "The site is down for maintenance, or has an outage. Try again later.",
    504: _OUTAGE,
    **dict.fromkeys(ORIGIN_DOWN_STATUSES, _OUTAGE),
}


def fetch_robots(site: str, options: Options, sender: RequestSender, known_rules: str = "") -> Robots:
    """Raises CrawlFailed if the site will not say what is allowed. Sets the sender's Crawl-delay.

    `known_rules` stand if the answer may be a wall's, which would otherwise allow everything once it is lifted.
    """
    if options.ignore_robots:
        return Robots()
    file = download_robots(site, sender)
    if file is None:
        file = f"User-agent: *\n{known_rules}".encode()
    robots = Robots(rules_for(file, product_token(options.user_agent)), file)
    sender.limiter.crawl_delay = robots.delay
    return robots


def download_robots(site: str, sender: RequestSender) -> bytes | None:
    """None if the answer is a refusal or a web page."""
    answer = sender.get(f"{site}/robots.txt", site, _read_start, _MAX_REDIRECTS)
    problem = f"Cannot read {site}/robots.txt: {answer.detail}."
    is_challenge = answer.failure and answer.failure.kind is FailureKind.FIREWALL_CHALLENGE
    if answer.status is None or answer.status in _ADVICE or is_challenge:
        raise CrawlFailed(f"{problem} {advice_on(answer.status, answer.failure)}")
    if answer.failure:
        raise CrawlFailed(f"{problem} Try again later, or pass --ignore-robots.")
    if answer.status in GONE_STATUSES:
        return b""
    is_a_page = answer.body and answer.body.lstrip().startswith(b"<") and not _FIELD.search(answer.body)
    return None if is_a_page else answer.body


def _read_start(response: Response) -> bytes:
    body = bytearray()
    with suppress(TooLarge):
        for chunk in response.chunks(2 * MAX_BYTES):
            body += chunk
            if len(body) > MAX_BYTES:
                break
    return bytes(body)


def advice_on(status: int | None, failure: TemporaryFailure | None) -> str:
    """For an answer that keeps a run from starting."""
    if failure and failure.kind is FailureKind.FIREWALL_CHALLENGE:
        return "Let this crawler through the firewall, by its address or by a secret --header."
    if status in _ADVICE:
        return _ADVICE[status]
    if failure and failure.kind is FailureKind.UNTRUSTED_CERTIFICATE:
        return "Name its authority with --ca-bundle, or skip the check with --insecure."
    if failure and failure.kind is FailureKind.PRIVATE_HOST:
        return "Add that flag if you trust the host."
    return "Check the URL, and that the site is up."
