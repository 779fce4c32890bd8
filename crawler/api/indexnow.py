"""Tells IndexNow of the published changes that it has not heard of."""

import json
import re
from contextlib import closing
from functools import partial

from crawler.api.state import open_for_writing
from crawler.config.options import Options
from crawler.crawling.courier import Courier
from crawler.crawling.visit import Visit, judge_status, no_answer
from crawler.errors import CrawlFailed, UsageError
from crawler.events import Observer
from crawler.net.http import FetchError, client_for
from crawler.reasons import PAGE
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
    url = resolve(endpoint)
    if not url or (key_location and not resolve(key_location)):
        raise UsageError(f"{without_credentials(key_location or '' if url else endpoint)!r} is not an http(s) URL.")
    sent = last_id = 0
    with open_for_writing(options.state_path, observer) as (db, crawl, _), closing(Courier(options)) as courier:
        root = crawl.published_root or crawl.site
        message = {"host": origin_of(root + "/").partition("://")[2], "key": key}
        message |= {"keyLocation": key_location} if key_location else {}
        while batch := listings.unsent(db, last_id, BATCH):
            body = json.dumps({**message, "urlList": [root + path for path in batch.values()]}).encode()
            result = courier.patiently(partial(_post, url, body, courier))
            meaning = _MEANINGS.get(result.status or 0)
            answer = f"HTTP {result.status}, {meaning}" if meaning else result.detail
            if result.outcome != PAGE:
                raise CrawlFailed(
                    f"IndexNow did not take a batch: {answer}. {plural(sent, 'URL')} sent; "
                    "the rest wait for the next `crawler submit`."
                )
            with transaction(db):
                listings.mark_sent(db, batch)
            observer.note(f"Sent {plural(len(batch), 'URL')}: {answer}.")
            sent, last_id = sent + len(batch), max(batch)
    return sent


def _post(url: str, body: bytes, courier: Courier) -> Visit:
    headers = courier.access.headers_for(url, None) | {
        "Content-Type": "application/json; charset=utf-8",
        "Accept": "*/*",
    }
    try:
        with client_for(courier.access).open(url, headers, "POST", body) as response:
            response.discard()
            return (response.status != 202 and judge_status(response)) or Visit(PAGE, response.status)
    except FetchError as error:
        return no_answer(error)
