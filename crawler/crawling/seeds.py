"""The URLs of --from-sitemap, with the dates and alternates that their entries give."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from crawler.dates import is_the_present, plausible_date
from crawler.errors import UsageError
from crawler.events import Observer
from crawler.fetch.files import opener
from crawler.lists.sources import SourceReader, fields_of
from crawler.net.sender import RequestSender
from crawler.sitemaps.document import SitemapError
from crawler.sitemaps.entry import EntryLike, WholeGroup
from crawler.sitemaps.reader import Trail
from crawler.text import plural
from crawler.urls.hosts import are_twins
from crawler.urls.normalise import origin_of, resolve, without_credentials
from crawler.urls.scope import Scope
from storage.seeds import Seed, Seeds
from storage.spool import RecordSpool

_SHOWN_DEAD_PARTS = 10


class SeedReader:
    def __init__(self, scope: Scope, sender: RequestSender, observer: Observer) -> None:
        self._scope = scope
        self._sender = sender
        self._observer = observer
        self._seeds: RecordSpool[Seed] = RecordSpool()
        self._dead_parts: dict[Trail, str] = {}  # each with its error
        self._without_urls: list[str] = []
        self._final_urls: dict[str, str] = {}
        self._trail: Trail = ()
        self._names: Trail = ()
        self._requested_at = time.time()

    def read(self, sources: Sequence[str]) -> Seeds:
        open_source = opener(self._sender, self._scope.site, self._final_urls, sources)
        reader = SourceReader(open_source, self._observer, self._note_dead_part)
        for source in sources:
            self._read_source(reader, source)
        return Seeds(sources, self._seeds, [_names(trail) for trail in self._dead_parts])

    def why_no_seed(self) -> UsageError:
        for part in self._dead_parts.values():
            return UsageError(f"Cannot read --from-sitemap {part}.")
        return UsageError(self._no_url_in(self._without_urls[0]))

    def warn_of_gaps(self) -> None:
        for source in self._without_urls:
            self._observer.warn(self._no_url_in(source))
        dead_parts = list(self._dead_parts.values())
        for part in dead_parts[:_SHOWN_DEAD_PARTS]:
            self._observer.warn(f"Cannot read the part {part}. Any URLs that it gave last time are still crawled.")
        if len(dead_parts) > _SHOWN_DEAD_PARTS:
            self._observer.warn(f"Nor can {plural(len(dead_parts) - _SHOWN_DEAD_PARTS, 'more part')} be read.")

    def _no_url_in(self, source: str) -> str:
        advice = "If it has those of the live site, add --public-url."
        return f"--from-sitemap {without_credentials(source)} has no URL of {self._scope.site}. {advice}"

    def _read_source(self, reader: SourceReader, source: str) -> None:
        shown = without_credentials(source)
        dead_before = len(self._dead_parts)
        found = 0
        skipped = 0
        try:
            for trail, _, entry in reader.read(source):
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
        if not found and len(self._dead_parts) == dead_before:
            self._without_urls.append(source)

    def _led_elsewhere(self, source: str) -> bool:
        final_url = self._final_urls.get(source)
        return final_url is not None and not are_twins(origin_of(final_url), origin_of(resolve(source) or final_url))

    def _note_dead_part(self, trail: Trail, error: SitemapError) -> None:
        self._dead_parts[trail] = f"{without_credentials(trail[-1])}: {error.with_line()}"

    def _add(self, entry: EntryLike, trail: Trail) -> bool:
        if trail != self._trail:
            self._trail = trail
            self._names = _names(trail)
            self._requested_at = time.time()
        fields = fields_of(entry)
        path = self._path_of(self._url_of(fields))
        if path is None:
            return False
        alternates = dict(self._alternates(fields, path))
        spelling = self._scope.spelling_of(fields["url"], self._scope.site)
        self._seeds.add(Seed(path, self._names, alternates, self._lastmod(fields), spelling))
        # A list names a group once, where a sitemap repeats it in each member's entry.
        shared = {} if isinstance(fields.get("alternate"), WholeGroup) else alternates
        for other in alternates.values():
            if other.startswith("/") and other != path:
                self._seeds.add(Seed(other, self._names, shared))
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


def _names(trail: Trail) -> Trail:
    """Less the source itself, which may be given in another way tomorrow and still name the same parts."""
    return tuple(map(without_credentials, trail[1:]))
