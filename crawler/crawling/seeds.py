"""The URLs of --from-sitemap, with the dates and alternates that their entries give."""

import time
from collections.abc import Iterator, Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any

from crawler.crawling.plan import Run
from crawler.dates import is_the_present, plausible_date
from crawler.errors import UsageError
from crawler.fetch.files import opener
from crawler.lists.sources import SourceReader, fields_of
from crawler.sitemaps.document import SitemapError
from crawler.sitemaps.entry import WholeGroup
from crawler.sitemaps.reader import Trail
from crawler.text import plural
from crawler.urls.hosts import are_twins
from crawler.urls.normalise import origin_of, resolve, without_credentials
from crawler.urls.scope import Scope
from storage.seeds import Seed, Seeds
from storage.spool import RecordSpool

_SHOWN_DEAD_PARTS = 10


class SeedReader:
    def __init__(self, run: Run, scope: Scope) -> None:
        self._run = run
        self._scope = scope
        self._seeds: RecordSpool[Seed] = RecordSpool()
        self._dead_parts: dict[Trail, str] = {}  # each with its error
        self._without_urls: list[str] = []  # a message for each such source

    def read(self) -> Seeds:
        sources = () if self._run.options.entries_only else self._run.options.from_sitemap
        final_urls: dict[str, str] = {}
        open_source = opener(self._run.dispatcher.sender, self._scope.site, final_urls, sources)
        reader = SourceReader(open_source, self._run.observer, self._note_dead_part)
        for source in sources:
            shown = without_credentials(source)
            try:
                self._read_source(reader, source, shown)
            except SitemapError as error:
                raise UsageError(f"Cannot read --from-sitemap {shown}: {error.with_line()}.") from None
            except UsageError:
                final_url = final_urls.get(source)
                if final_url is None or are_twins(origin_of(final_url), origin_of(resolve(source) or final_url)):
                    raise
                raise UsageError(  # as the error would quote what was there
                    f"--from-sitemap {shown} redirects to another host, whose file cannot be read as a list. "
                    "To see why, download it and name the file."
                ) from None
        return Seeds(sources, self._seeds, [_names(trail) for trail in self._dead_parts])

    def why_no_seed(self) -> UsageError:
        causes = [f"Cannot read --from-sitemap {part}." for part in self._dead_parts.values()] + self._without_urls
        return UsageError(causes[0])

    def warn_of_gaps(self) -> None:
        warn = self._run.observer.warn
        for message in self._without_urls:
            warn(message)
        for part in list(self._dead_parts.values())[:_SHOWN_DEAD_PARTS]:
            warn(f"Cannot read the part {part}. Any URLs that it gave last time are still crawled.")
        if len(self._dead_parts) > _SHOWN_DEAD_PARTS:
            warn(f"Nor can {plural(len(self._dead_parts) - _SHOWN_DEAD_PARTS, 'more part')} be read.")

    def _read_source(self, reader: SourceReader, source: str, shown: str) -> None:
        site = self._scope.site
        dead_before = len(self._dead_parts)
        found = skipped = 0
        for trail, entries in groupby(reader.read(source), key=itemgetter(0)):
            names = _names(trail)
            requested_at = time.time()
            for _, _, entry in entries:
                is_on_site = self._add(fields_of(entry), names, requested_at)
                found += is_on_site
                skipped += not is_on_site
        if found and skipped:
            self._run.observer.warn(f"Skipped {plural(skipped, 'URL')} in {shown} that {site} does not serve.")
        if not found and len(self._dead_parts) == dead_before:
            advice = "If it has those of the live site, add --public-url."
            self._without_urls.append(f"--from-sitemap {shown} has no URL of {site}. {advice}")

    def _note_dead_part(self, trail: Trail, error: SitemapError) -> None:
        self._dead_parts[trail] = f"{without_credentials(trail[-1])}: {error.with_line()}"

    def _add(self, fields: Mapping[str, Any], names: Trail, requested_at: float) -> bool:
        """Returns whether the entry is on the site."""
        path = self._place_of(fields)
        if not path.startswith("/"):
            return False
        date = plausible_date(fields["modified"], requested_at) if isinstance(fields.get("modified"), str) else None
        if date and is_the_present(date, requested_at):  # as many generators give for every entry
            date = None
        alternates = dict(self._alternates(fields, path))
        self._seeds.add(Seed(path, names, alternates, date, self._scope.spelling_of(fields["url"], self._scope.site)))
        # A list names a group once, where a sitemap repeats it in each member's entry.
        shared = {} if isinstance(fields.get("alternate"), WholeGroup) else alternates
        for other in alternates.values():
            if other.startswith("/") and other != path:
                self._seeds.add(Seed(other, names, shared))
        return True

    def _alternates(self, fields: Mapping[str, Any], path: str) -> Iterator[tuple[str, str]]:
        written = fields.get("alternate")
        if not written or not isinstance(written, Mapping):
            return
        if isinstance(fields.get("lang"), str) and not isinstance(written, WholeGroup):
            yield fields["lang"][:40], path
        for tag, alternate in written.items():
            if place := self._place_of(alternate):
                yield tag[:40], place

    def _place_of(self, entry: Any) -> str:
        """A path on the site, or a URL elsewhere. It is empty if the entry names neither."""
        written = entry.get("url") if isinstance(entry, Mapping) else entry
        if not isinstance(written, str):
            return ""
        url = resolve(written, self._scope.site if written.startswith("/") else None)
        return (self._scope.path_of(url) or url) if url else ""


def _names(trail: Trail) -> Trail:
    """Less the source itself, which may be given in another way tomorrow and still name the same parts."""
    return tuple(map(without_credentials, trail[1:]))
