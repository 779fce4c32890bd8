"""Tells IndexNow of the published changes that it has not heard of."""

import json
import re
from contextlib import closing
from functools import partial

from crawler.api.state import open_for_writing
from crawler.config.options import Options
from crawler.errors import CrawlFailed, UsageError
from crawler.events import Observer
from crawler.net.client import Response
from crawler.net.download import Download, download
from crawler.net.sender import RequestSender
from crawler.text import plural
from crawler.urls.credentials import without_credentials
from crawler.urls.normalise import origin_of, resolve
from storage import listings
from storage.database import transaction

ENDPOINT = "https://api.indexnow.org/indexnow"
BATCH = 10_000

_MEANINGS = {
    200: "accepted",
    202: "received; the key has yet to be validated",
    400: "it finds the request malformed. Check --endpoint and --key",
    403: "the key is not valid. The site must serve it as /KEY.txt, or at --key-location",
    422: (
        "the URLs do not belong to the host, or the key does not fit them. "
        "Check --key-location and the crawl's --public-url"
    ),
    429: "too many requests. Try again later",
}


def submit(key: str, endpoint: str, key_location: str | None, options: Options, observer: Observer) -> int:
    """Returns how many URLs were sent. A batch counts as sent only once it has been accepted."""
    if not re.fullmatch("[A-Za-z0-9-]{8,128}", key):
        raise UsageError("--key takes 8 to 128 letters, digits and hyphens.")
    url = _checked_url(endpoint)
    message = {"key": key}
    if key_location:
        _checked_url(key_location)
        message["keyLocation"] = key_location
    sent = 0
    last_id = 0
    with open_for_writing(options.state_path, observer) as (db, crawl, _), closing(RequestSender(options)) as sender:
        root = crawl.published_root or crawl.site
        host = origin_of(root + "/").partition("://")[2]
        while batch := listings.unsent(db, last_id, BATCH):
            answer = _post(sender, url, {"host": host, **message, "urlList": [root + path for path in batch.values()]})
            if answer.failure or answer.status not in (200, 202):
                raise CrawlFailed(
                    f"IndexNow did not take a batch: {_meaning(answer)}. {plural(sent, 'URL')} sent; "
                    "the rest wait for the next `crawler submit`."
                )
            with transaction(db):
                listings.mark_sent(db, batch)
            observer.note(f"Sent {plural(len(batch), 'URL')}: {_meaning(answer)}.")
            sent += len(batch)
            last_id = max(batch)
    return sent


def _checked_url(text: str) -> str:
    url = resolve(text)
    if url is None:
        raise UsageError(f"{without_credentials(text)!r} is not an http(s) URL.")
    return url


def _post(sender: RequestSender, url: str, message: dict[str, object]) -> Download[None]:
    headers = {**sender.client.settings.headers, "Content-Type": "application/json; charset=utf-8", "Accept": "*/*"}
    body = json.dumps(message).encode()
    return sender.send_with_retries(partial(download, sender.client, url, headers, Response.discard, body))


def _meaning(answer: Download[None]) -> str:
    if answer.status in _MEANINGS:
        return f"HTTP {answer.status}, {_MEANINGS[answer.status]}"
    return answer.detail
