"""Sitemaps from files and from URLs."""

import tempfile
from collections.abc import Container
from typing import IO

from crawler.net.client import Response
from crawler.net.failures import TooLarge
from crawler.net.sender import RequestSender
from crawler.sitemaps.document import MAX_READ_BYTES, SitemapError
from crawler.sitemaps.reader import Opener, from_the_start, is_sitemap, open_file
from crawler.urls.normalise import is_url, origin_of, resolve


def opener(
    sender: RequestSender, site: str | None, final_urls: dict[str, str] | None = None, lists: Container[str] = ()
) -> Opener:
    """Credentials go to `site` alone. `final_urls` is told where each download's redirects ended.

    Errors quote a file, so one from another origin has to be a sitemap, unless it is among `lists`.
    """

    def open_source(source: str) -> IO[bytes]:
        if not is_url(source):
            return open_file(source)
        file = tempfile.TemporaryFile()  # noqa: SIM115 - the caller closes it
        try:
            final_url = _download(source, sender, site, file)
            if origin_of(final_url) != site and source not in lists:
                _check_is_sitemap(file)
        except BaseException:
            file.close()
            raise
        if final_urls is not None:
            final_urls[source] = final_url
        return file

    return open_source


def _check_is_sitemap(file: IO[bytes]) -> None:
    if not is_sitemap(from_the_start(file), may_be_a_feed=True):
        raise SitemapError("it is no sitemap")
    file.seek(0)


def _download(source: str, sender: RequestSender, site: str | None, file: IO[bytes]) -> str:
    def save(response: Response) -> str:
        file.seek(0)
        file.truncate()  # an earlier try may have failed half way
        file.writelines(response.chunks(MAX_READ_BYTES))
        file.seek(0)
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
