"""Sitemaps from files and from URLs."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import IO

from crawler.config.options import Options
from crawler.crawling.courier import Courier
from crawler.crawling.visit import Visit, judge_status, no_answer
from crawler.errors import UsageError
from crawler.events import Observer
from crawler.net.http import MAX_REDIRECTS, FetchError, TooLarge, client_for
from crawler.reasons import PAGE
from crawler.sitemaps.check import Problem, Totals, check_sitemap
from crawler.sitemaps.reader import MAX_READ_BYTES, Opener, SitemapError, open_file, read_items
from crawler.text import plural
from crawler.urls.credentials import without_credentials
from crawler.urls.normalise import is_url, origin_of, resolve
from crawler.urls.scope import Scope


def opener(courier: Courier, site: str | None) -> Opener:
    """Credentials go to `site` alone."""
    return lambda source: _download(source, courier, site) if is_url(source) else open_file(source)


def _download(source: str, courier: Courier, site: str | None) -> IO[bytes]:
    url = resolve(source)
    file = tempfile.TemporaryFile()  # noqa: SIM115 - the caller closes it

    def attempt(url: str) -> Visit:
        file.seek(0)
        file.truncate()
        try:
            with client_for(courier.access).open(url, courier.access.headers_for(url, site)) as response:
                if result := judge_status(response):
                    return result
                file.writelines(response.chunks(MAX_READ_BYTES))
        except FetchError as error:
            return no_answer(error)
        except TooLarge:
            return Visit("too-large", detail=f"it is more than {MAX_READ_BYTES >> 20} MB")
        return Visit(PAGE)

    problem = "it is not a valid URL"
    for _ in range(MAX_REDIRECTS):
        if url is None:
            break
        result = courier.patiently(partial(attempt, url))
        if result.outcome == PAGE:
            file.seek(0)
            return file
        url, problem = result.location, "its redirects never end" if result.location else str(result.detail)
    file.close()
    raise SitemapError(problem)


def seed_paths(source: str, scope: Scope, courier: Courier, observer: Observer) -> Iterator[str]:
    """The site's paths in the sitemap of --from-sitemap."""
    shown = without_credentials(source)

    def refuse(name: str, error: SitemapError) -> None:
        raise UsageError(f"Cannot read --from-sitemap {without_credentials(name)}: {error.with_line()}.") from None

    found = skipped = 0
    try:
        for item in read_items(source, opener(courier, scope.site), refuse):
            url = resolve(item.loc, scope.site if item.loc.startswith("/") else None)
            if path := url and scope.path_of(url):
                found += 1
                yield path
            else:
                skipped += 1
    except SitemapError as error:
        refuse(source, error)
    if not found:
        raise UsageError(f"--from-sitemap {shown} has no URL of {scope.site}. For a staging site, add --public-url.")
    if skipped:
        observer.warn(f"Passed over {plural(skipped, 'URL')} in {shown} that {scope.site} does not serve.")


def check(source: str, options: Options, report: Callable[[Problem], None]) -> Totals:
    url = resolve(source) if is_url(source) else None
    try:
        with closing(Courier(options)) as courier:
            return check_sitemap(url or source, opener(courier, url and origin_of(url)), report)
    except SitemapError as error:
        raise UsageError(f"Cannot read {without_credentials(source)}: {error}.") from None
