"""The URLs of --from-sitemap, with the dates and alternates that their entries give."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from crawler.crawling.sources import opener
from crawler.dates import is_the_present, plausible_date
from crawler.errors import UsageError
from crawler.events import Observer
from crawler.lists.sources import SourceReader
from crawler.net.sender import RequestSender
from crawler.sitemaps.document import SitemapError
from crawler.sitemaps.entry import EntryLike, WholeGroup
from crawler.sitemaps.reader import Trail
from crawler.text import plural
from crawler.urls.hosts import are_twins
from crawler.urls.normalise import origin_of, resolve, without_credentials
from crawler.urls.scope import Scope
from storage.database import Database
from storage.seeds import Seed, SeedUpdate

_SHOWN_DEAD_PARTS = 10


def read_seeds(db: Database, sources: Sequence[str], scope: Scope, sender: RequestSender, observer: Observer) -> None:
    """Inside a transaction. They replace the stored ones, but for those of a part that cannot be read."""
    update = SeedUpdate(db)
    reader = _SeedReader(update, sources, scope, sender, observer)
    without_urls = [source for source in sources if not reader.read(source)]
    if update.finish() or not sources:
        for source in without_urls:
            observer.warn(_no_url_in(source, scope))
        reader.warn_of_dead_parts()
    elif reader.dead_parts:
        raise UsageError(f"Cannot read --from-sitemap {reader.dead_parts[0]}.")
    else:
        raise UsageError(_no_url_in(without_urls[0], scope))


def _no_url_in(source: str, scope: Scope) -> str:
    shown = without_credentials(source)
    return f"--from-sitemap {shown} has no URL of {scope.site}. If it has those of the live site, add --public-url."


class _SeedReader:
    def __init__(
        self, update: SeedUpdate, sources: Sequence[str], scope: Scope, sender: RequestSender, observer: Observer
    ) -> None:
        self.dead_parts: list[str] = []  # each with its error
        self._update = update
        self._scope = scope
        self._observer = observer
        self._final_urls: dict[str, str] = {}
        self._sources = SourceReader(
            opener(sender, scope.site, self._final_urls, sources), observer, self._note_dead_part
        )
        self._trail: Trail = ()
        self._file = 0
        self._requested_at = time.time()

    def read(self, source: str) -> bool:
        """Returns whether it has a URL of the site, or may have in a dead part."""
        shown = without_credentials(source)
        dead_before = len(self.dead_parts)
        found = 0
        skipped = 0
        try:
            for trail, _, entry in self._sources.read(source):
                if self._add(entry, trail):
                    found += 1
                else:
                    skipped += 1
        except SitemapError as error:
            raise UsageError(f"Cannot read --from-sitemap {shown}: {error.with_line()}.") from None
        except UsageError:
            if self._led_elsewhere(source):  # the error would quote what was there
                raise UsageError(
                    f"--from-sitemap {shown} redirects to another host, whose file cannot be read as a list. "
                    "To see why, download it and name the file."
                ) from None
            raise
        if found and skipped:
            self._observer.warn(f"Skipped {plural(skipped, 'URL')} in {shown} that {self._scope.site} does not serve.")
        return found > 0 or len(self.dead_parts) > dead_before

    def warn_of_dead_parts(self) -> None:
        for part in self.dead_parts[:_SHOWN_DEAD_PARTS]:
            self._observer.warn(f"Cannot read the part {part}. Any URLs that it gave last time are still crawled.")
        if len(self.dead_parts) > _SHOWN_DEAD_PARTS:
            self._observer.warn(f"Nor can {plural(len(self.dead_parts) - _SHOWN_DEAD_PARTS, 'more part')} be read.")

    def _led_elsewhere(self, source: str) -> bool:
        final_url = self._final_urls.get(source)
        return final_url is not None and not are_twins(origin_of(final_url), origin_of(resolve(source) or final_url))

    def _note_dead_part(self, trail: Trail, error: SitemapError) -> None:
        self.dead_parts.append(f"{without_credentials(trail[-1])}: {error.with_line()}")
        self._update.keep_those_of(_names(trail))

    def _add(self, entry: EntryLike, trail: Trail) -> bool:
        if trail != self._trail:
            self._trail = trail
            self._file = self._update.file_id(_names(trail))
            self._requested_at = time.time()
        fields: Mapping[str, Any] = entry if isinstance(entry, Mapping) else {"url": entry}
        path = self._path_of(self._url_of(fields))
        if path is None:
            return False
        alternates = dict(self._alternates(fields, path))
        self._update.add(Seed(path, self._lastmod(fields), alternates), self._file)
        if spelling := self._scope.spelling_of(fields["url"], self._scope.site):
            self._update.note_spelling(path, spelling)
        # A list names a group once, where a sitemap repeats it in each member's entry.
        shared = {} if isinstance(fields.get("alternate"), WholeGroup) else alternates
        for other in alternates.values():
            if other.startswith("/") and other != path:
                self._update.add(Seed(other, None, shared), self._file)
        return True

    def _alternates(self, fields: Mapping[str, Any], path: str) -> Iterator[tuple[str, str]]:
        """Each tag with a path, or with a URL elsewhere."""
        written = fields.get("alternate")
        if not written or not isinstance(written, Mapping):
            return
        if isinstance(fields.get("lang"), str) and not isinstance(written, WholeGroup):
            yield fields["lang"][:40], path
        for tag, alternate in written.items():
            if url := self._url_of(alternate):
                yield tag[:40], self._path_of(url) or url

    def _url_of(self, entry: Any) -> str | None:
        written = entry.get("url") if isinstance(entry, Mapping) else entry
        if not isinstance(written, str):
            return None
        return resolve(written, self._scope.site if written.startswith("/") else None)

    def _path_of(self, url: str | None) -> str | None:
        return self._scope.path_of(url) if url else None

    def _lastmod(self, fields: Mapping[str, Any]) -> str | None:
        """Many generators give every entry the time of the request."""
        written = fields.get("modified")
        date = plausible_date(written, self._requested_at) if isinstance(written, str) else None
        return None if date is None or is_the_present(date, self._requested_at) else date


def _names(trail: Trail) -> list[str]:
    """Less the source itself, which may be given in another way tomorrow and still name the same parts."""
    return [without_credentials(name) for name in trail[1:]]
