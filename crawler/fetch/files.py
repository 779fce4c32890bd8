"""Fetching the files that are no pages: robots.txt, and sitemaps or lists."""

import re
import tempfile
from collections.abc import Container
from contextlib import ExitStack, suppress
from typing import IO

from crawler.config.options import Options
from crawler.errors import CrawlFailed
from crawler.net.client import Response
from crawler.net.download import ORIGIN_DOWN_STATUSES
from crawler.net.failures import FailureKind, TemporaryFailure, TooLarge
from crawler.net.sender import RequestSender
from crawler.sitemaps.document import MAX_READ_BYTES, SitemapError
from crawler.sitemaps.reader import Opener, from_the_start, is_sitemap, open_file
from crawler.urls.normalise import is_url, origin_of, resolve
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


class RobotsUnreadable(CrawlFailed):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


def fetch_robots(site: str, options: Options, sender: RequestSender, known_rules: str = "") -> Robots:
    """Raises CrawlFailed if the site will not say what is allowed. Sets the sender's Crawl-delay.

    `known_rules` stand if the answer may be a wall's, which would otherwise allow everything once it is lifted.
    """
    if options.ignore_robots:
        return Robots()
    file = download_robots(site, site, sender)
    if file is None:
        file = f"User-agent: *\n{known_rules}".encode()
    robots = Robots(rules_for(file, product_token(options.user_agent)), file)
    sender.pace.crawl_delay = robots.delay
    return robots


def download_robots(origin: str, site: str, sender: RequestSender) -> bytes | None:
    """None if the answer is a refusal or a web page. Credentials go to `site` alone."""
    answer = sender.get(f"{origin}/robots.txt", site, _read_start, _MAX_REDIRECTS)
    problem = f"Cannot read {origin}/robots.txt: {answer.detail}."
    is_challenge = answer.failure and answer.failure.kind is FailureKind.FIREWALL_CHALLENGE
    if answer.status is None or answer.status in _ADVICE or is_challenge:
        raise RobotsUnreadable(f"{problem} {advice_on(answer.status, answer.failure)}", answer.status)
    if answer.failure:
        raise RobotsUnreadable(f"{problem} Try again later, or pass --ignore-robots.", answer.status)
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


def opener(
    sender: RequestSender, site: str | None, final_urls: dict[str, str] | None = None, lists: Container[str] = ()
) -> Opener:
    """Credentials go to `site` alone. `final_urls` is told where each download's redirects ended.

    Errors quote a file, so one from another origin has to be a sitemap, unless it is among `lists`.
    """

    def open_source(source: str) -> IO[bytes]:
        if not is_url(source):
            return open_file(source)
        with ExitStack() as on_error:
            file = on_error.enter_context(tempfile.TemporaryFile())
            final_url = _download(source, sender, site, file)
            may_be_anything = origin_of(final_url) == site or source in lists
            if not may_be_anything and not is_sitemap(from_the_start(file), may_be_a_feed=True):
                raise SitemapError("it is no sitemap")
            on_error.pop_all()
        file.seek(0)
        if final_urls is not None:
            final_urls[source] = final_url
        return file

    return open_source


def _download(source: str, sender: RequestSender, site: str | None, file: IO[bytes]) -> str:
    """Returns the URL at which the redirects ended."""

    def save(response: Response) -> str:
        file.seek(0)
        file.truncate()  # an earlier try may have failed half way
        file.writelines(response.chunks(MAX_READ_BYTES))
        return response.url

    url = resolve(source, keep_escapes=True)
    if url is None:
        raise SitemapError("it is not a valid URL")
    try:
        answer = sender.get(url, site, save)
    except TooLarge:
        raise SitemapError(f"it is more than {MAX_READ_BYTES >> 20} MB") from None
    if answer.location:
        raise SitemapError("its redirects never end")
    if answer.status != 200 or answer.failure:
        raise SitemapError(answer.detail)
    return answer.body or url
