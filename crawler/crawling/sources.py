"""Sitemaps from files and from URLs."""

import tempfile
import time
from collections.abc import Iterator
from typing import IO

from crawler.dates import is_the_present
from crawler.errors import UsageError
from crawler.events import Observer
from crawler.net.client import Response
from crawler.net.failures import TooLarge
from crawler.net.sender import RequestSender
from crawler.parse.directives import plausible_date
from crawler.sitemaps.items import Item
from crawler.sitemaps.reader import MAX_READ_BYTES, Opener, SitemapError, open_file, read_items
from crawler.text import plural
from crawler.urls.credentials import without_credentials
from crawler.urls.normalise import is_url, resolve
from crawler.urls.scope import Scope


def opener(sender: RequestSender, site: str | None) -> Opener:
    """Credentials go to `site` alone."""

    def open_source(source: str) -> IO[bytes]:
        if not is_url(source):
            return open_file(source)
        file = tempfile.TemporaryFile()  # noqa: SIM115 - the caller closes it
        try:
            _download(source, sender, site, file)
        except BaseException:
            file.close()
            raise
        return file

    return open_source


def _download(source: str, sender: RequestSender, site: str | None, file: IO[bytes]) -> None:
    def save(response: Response) -> None:
        file.seek(0)
        file.truncate()  # an earlier try may have failed half way
        file.writelines(response.chunks(MAX_READ_BYTES))
        file.seek(0)

    url = resolve(source)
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


def read_seeds(
    source: str, scope: Scope, sender: RequestSender, observer: Observer
) -> Iterator[tuple[str, str | None]]:
    """The site's paths in the sitemap of --from-sitemap, each with its lastmod."""
    began = time.time()
    shown = without_credentials(source)

    def refuse(name: str, error: SitemapError) -> None:
        raise UsageError(f"Cannot read --from-sitemap {without_credentials(name)}: {error.with_line()}.") from None

    found = 0
    skipped = 0
    try:
        for item in read_items(source, opener(sender, scope.site), refuse):
            url = resolve(item.loc, scope.site if item.loc.startswith("/") else None)
            path = scope.path_of(url) if url else None
            if path:
                found += 1
                yield path, _lastmod_of(item, began)
            else:
                skipped += 1
    except SitemapError as error:
        refuse(source, error)
    if not found:
        raise UsageError(f"--from-sitemap {shown} has no URL of {scope.site}. For a staging site, add --public-url.")
    if skipped:
        observer.warn(f"Skipped {plural(skipped, 'URL')} in {shown} that {scope.site} does not serve.")


def _lastmod_of(item: Item, requested_at: float) -> str | None:
    """Many generators give every entry the time of the request."""
    written = None if item.element is None else item.element.findtext("{*}lastmod")
    date = plausible_date(written, requested_at)
    return None if date is None or is_the_present(date, requested_at) else date
