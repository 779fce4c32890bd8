"""Tells IndexNow of the published changes that it has not heard of."""

import json
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice

from crawler.api.kept import kept_state
from crawler.api.state import check_purpose, open_for_writing, state_errors
from crawler.config.options import Options
from crawler.errors import CrawlFailed, UsageError
from crawler.events import Observer
from crawler.net.download import Download
from crawler.net.sender import RequestSender
from crawler.text import plural
from crawler.urls.normalise import folder_of, origin_of, resolve, split, without_credentials
from storage import listings
from storage.database import Database
from storage.packing import checksum
from storage.state import State

BATCH = 10_000

_HEADERS = {"Content-Type": "application/json; charset=utf-8", "Accept": "*/*"}
_MEANINGS = {
    200: "accepted",
    202: "received; the key has yet to be validated, so they go again if it changes",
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
    folder = "/"
    if key_location:
        folder = folder_of(split(_checked_url(key_location))[1])
        message["keyLocation"] = key_location
    key_checksum = checksum(json.dumps(message).encode())
    sent = 0
    with _state_to_change(options, observer) as state, closing(RequestSender(options, [url])) as sender:
        crawl = state.crawl
        check_purpose(crawl, options, is_audit=False)
        root = crawl.published_root or crawl.site
        host = origin_of(root + "/").partition("://")[2]
        unsent = _unsent(state.db, key_checksum, root, folder, observer)
        while batch := dict(islice(unsent, BATCH)):
            body = json.dumps({"host": host, **message, "urlList": list(batch.values())})
            answer = sender.post(url, _HEADERS, body.encode())
            if answer.failure or answer.status not in (200, 202):
                raise CrawlFailed(
                    f"IndexNow did not take a batch: {_meaning(answer)}. {plural(sent, 'URL')} sent; "
                    "the rest wait for the next `crawler submit`."
                )
            with state.transaction():
                listings.mark_sent(state.db, batch, key_checksum if answer.status == 202 else None)
            observer.note(f"Sent {plural(len(batch), 'URL')}: {_meaning(answer)}.")
            sent += len(batch)
    return sent


@contextmanager
def _state_to_change(options: Options, observer: Observer) -> Iterator[State]:
    kept = kept_state(options, observer)
    if kept:
        with state_errors():
            kept.fetch()
    with open_for_writing(options.state_path, observer) as (state, _):
        try:
            yield state
        finally:
            if kept and state.db.total_changes:
                kept.store(state.db)


def _unsent(db: Database, key_checksum: int, root: str, folder: str, observer: Observer) -> Iterator[tuple[int, str]]:
    """Each id with its URL. A key file vouches only for those under its folder."""
    outside = 0
    paths: dict[int, str] = {}
    while paths := listings.unsent(db, key_checksum, max(paths, default=0), BATCH):
        for url_id, path in paths.items():
            if split(root + path)[1].startswith(folder):
                yield url_id, root + path
            else:
                outside += 1
    if outside:
        observer.warn(
            f"Left {plural(outside, 'URL')} unsent, as the key at --key-location covers only {folder}. "
            "Serve the key from the site's root to send them all."
        )


def _checked_url(text: str) -> str:
    url = resolve(text)
    if url is None:
        raise UsageError(f"{without_credentials(text)!r} is not an http(s) URL.")
    return url


def _meaning(answer: Download[None]) -> str:
    if b"SiteVerificationNotCompleted" in answer.denial:
        return f"HTTP {answer.status}, it is still verifying the site. Keep the key, and try again later"
    if answer.status in _MEANINGS:
        return f"HTTP {answer.status}, {_MEANINGS[answer.status]}"
    return answer.detail
