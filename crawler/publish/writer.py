"""Streams checked entries into one sitemap, or into parts and their index."""

import itertools
import json
import secrets
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from msgspec.structs import replace

from crawler.config.options import MAX_URLS, OutputOptions
from crawler.config.sections import NEWS_SECTION, SectionPatterns, SplitBy
from crawler.errors import UsageError
from crawler.publish.destination import Destination, OldParts
from crawler.publish.files import would_change
from crawler.publish.names import name_of_part, name_of_stand_in, names_under, section_of
from crawler.publish.parts import Format, Line, Part, date_in_index, divide, fill
from crawler.publish.sections import REST, LineSpool, lines_of, sort_into
from crawler.sitemaps.entry import CheckedEntry
from crawler.urls.normalise import origin_of
from storage.records import Layout, PartRecord


@dataclass(frozen=True)
class Written:
    paths: list[Path | str]  # the parts, then the index; or the one file; or nothing, for standard output
    urls: int
    changed: bool  # whether any file's bytes differ from before
    index_base_url: str | None  # if there is an index
    over_limits: bool
    urls_by_section: dict[str, int] = field(default_factory=dict)
    sections_past_the_limit: int = 0
    empty_sections: tuple[str, ...] = ()  # of --section


class Site(NamedTuple):
    """What a crawl adds to its entries, which it gives in URL order."""

    root: str | None = None
    news_apart: bool = False  # news entries are written twice: plainly, and to a section of their own
    crawl_ended: float | None = None
    layout: Layout = Layout()  # of the last publication
    remember: Callable[[Layout], None] = lambda layout: None


NO_SITE = Site()


def write_entries(
    entries: Iterable[CheckedEntry], output: OutputOptions, destination: Destination | None, site: Site = NO_SITE
) -> Written:
    """Unless `output` says, parts are served from the site's root, or else from the first entry's origin.

    The caller holds the destination's lock. Without a destination, the sitemap goes to standard output.
    """
    lines = lines_of(entries, output, site.root, news_apart=site.news_apart)
    first = next(lines, None)
    if first is None:
        raise UsageError("There are no entries, and an empty sitemap is not valid. Nothing was written.")
    lines = itertools.chain([first], lines)
    if destination:
        base_url = output.index_base_url or site.root or origin_of(first.url)
        return _SitemapFiles(output, destination, base_url, site).write(lines)
    whole = Part()
    Format(output).write(sys.stdout.buffer, map(whole.add, lines))
    sys.stdout.buffer.flush()
    site.remember(Layout(cut=output.output))
    return Written(paths=[], urls=whole.urls, changed=True, index_base_url=None, over_limits=whole.is_over_limits)


class _SitemapFiles:
    """Drafts a sitemap's files, and puts them in place in an order that leaves no URL unserved."""

    def __init__(self, output: OutputOptions, destination: Destination, base_url: str, site: Site) -> None:
        self._output = output
        self._destination = destination
        self._name = destination.name
        self._base_url = base_url
        self._site = site
        self._format = Format(output)
        self._max_urls = None if output.no_split else output.urls_per_file
        self._is_always_an_index = output.asks_for_an_index or site.news_apart
        self._cut = json.dumps([self._max_urls, output.section, output.split_by, site.root])
        self._before = {part.name: part for part in site.layout.parts}
        self._kept = site.layout.parts if site.layout.cut == self._cut else ()  # the parts whose ranges still hold
        self._added_names = names_under(base_url, output.add_sitemap)  # beside the parts
        self._named_sections = SectionPatterns(output.section).names

    def write(self, lines: Iterable[Line]) -> Written:
        records: tuple[PartRecord, ...] = ()
        with closing(LineSpool()) as spool:
            past_the_limit = sort_into(spool, lines, self._output, {part.section for part in self._kept})
            if self._needs_an_index(spool):
                parts = {section: self._divide(section, spool) for section in spool.sections}
                records = self._draft_parts(parts, spool)
            else:
                parts = {REST: fill(spool.lines(REST), None)}
                with self._destination.draft(self._name) as file:
                    self._format.write(file, spool.lines(REST))
        changed = self._publish(Layout(self._cut, records, self._is_always_an_index, self._output.add_sitemap))
        urls = {section: sum(part.urls for part in parts[section]) for section in parts}
        return Written(
            paths=[self._destination.place_of(name) for name in (*(record.name for record in records), self._name)],
            urls=sum(urls.values()) - urls.get(NEWS_SECTION, 0),
            changed=changed,
            index_base_url=self._base_url if records else None,
            over_limits=any(part.is_over_limits for section in parts for part in parts[section]),
            urls_by_section=urls,
            sections_past_the_limit=past_the_limit,
            empty_sections=tuple(name for name in self._named_sections if name not in urls),
        )

    def _needs_an_index(self, spool: LineSpool) -> bool:
        """A site that has outgrown one file keeps its parts when it shrinks."""
        if self._is_always_an_index or (self._kept and not self._site.layout.is_always_an_index):
            return True
        return len(fill(itertools.islice(spool.lines(REST), MAX_URLS + 1), self._max_urls)) > 1

    def _divide(self, section: str, spool: LineSpool) -> list[Part]:
        """All news is replaced within two days, so its parts have no ranges to keep."""
        before = [part for part in self._kept if part.section == section and section != NEWS_SECTION]
        return list(divide(lambda: spool.lines(section), before, self._max_urls))

    def _draft_parts(self, parts: dict[str, list[Part]], spool: LineSpool) -> tuple[PartRecord, ...]:
        """Drafts every part, and then their index."""
        count = sum(map(len, parts.values())) + len(self._output.add_sitemap)
        if count > MAX_URLS:
            raise UsageError(
                f"An index holds {MAX_URLS:,} files at most, and this would take {count:,}. Raise --urls-per-file."
            )
        records = []
        for section in parts:
            lines = spool.lines(section)
            records += [self._draft_part(section, part, lines) for part in parts[section]]
        records.sort(key=lambda record: (record.section, record.number))
        if clashes := self._added_names & {self._name, *(record.name for record in records)}:
            raise UsageError(f"--add-sitemap names {min(clashes)}, which this sitemap would write too. Rename one.")
        self._draft_index(records)
        return tuple(records)

    def _draft_part(self, section: str, part: Part, lines: Iterator[Line]) -> PartRecord:
        name = name_of_part(self._name, section, part.number)
        with self._destination.draft(name) as file:
            checksum = self._format.write(file, itertools.islice(lines, part.urls))
        date = part.lastmod
        if self._before:
            date = date_in_index(checksum, self._before.get(name), self._site.crawl_ended, time.time())
        return PartRecord(name, section, part.number, part.first_url, checksum, date)

    def _draft_index(self, parts: Iterable[PartRecord]) -> None:
        own = [(f"{self._base_url}/{quote(part.name)}", part.date) for part in parts]
        with self._destination.draft(self._name) as file:
            self._format.write_index(file, own, self._output.add_sitemap)

    def _publish(self, layout: Layout) -> bool:
        """Puts the drafts that differ in place, and removes stale parts. Returns whether any did differ."""
        destination = self._destination
        old = OldParts(destination, self._output, self._site.layout)
        changed = self._changed(part.name for part in layout.parts)
        new = [name for name in changed if name not in old.served]
        known = [name for name in changed if name in old.served]
        old.check_names_are_free(new)
        gains_parts = not old.served >= layout.names
        needs_an_interim_index = bool(known) and gains_parts
        may_trade_urls = (len(known) > 1 or needs_an_interim_index) and not self._keeps_ranges(layout, old, known)
        stand_ins = self._draft_stand_ins(known if may_trade_urls else [])
        ours = {*self._before, *old.pending, *stand_ins.values()}
        ours.update(filter(self._is_our_part, old.served - layout.names))
        stale = sorted(ours - layout.names - self._added_names)
        with destination.uninterrupted(), old.journal({*new, *stand_ins, *stale}):
            self._site.remember(replace(layout, added=old.ever_added))
            destination.put([*new, *stand_ins.values()])
            if stand_ins or needs_an_interim_index:
                self._put_interim_index(layout.parts, set(known), stand_ins)
            destination.put(known)
            index = self._changed([self._name])
            destination.put(index)
            for name in stale:
                destination.remove(name)
        self._site.remember(layout)
        return bool(changed or index)

    def _changed(self, names: Iterable[str]) -> list[str]:
        drafts = self._destination.drafts
        return [name for name in names if would_change(drafts[name], self._destination.on_disk(name))]

    def _is_our_part(self, name: str) -> bool:
        """Judges a served part that no layout names: `build` has no state, and a crawl may have lost its own."""
        section = section_of(self._name, name)
        if section in (REST, NEWS_SECTION, *self._named_sections):
            return True
        return bool(section and self._output.split_by) and self._format.starts_as_ours(self._destination.on_disk(name))

    def _keeps_ranges(self, layout: Layout, old: OldParts, changed: list[str]) -> bool:
        """Whether a URL can leave a served part only for a new one."""
        checksums = {part.name: part.checksum for part in self._kept}
        new_or_gone = {part.section for part in layout.parts} ^ {part.section for part in self._kept}
        return (
            self._output.split_by != SplitBy.LANGUAGE  # a page may change its language
            and new_or_gone <= {NEWS_SECTION}
            and old.served == checksums.keys()
            and all(self._format.checksum_of(self._destination.on_disk(name)) == checksums[name] for name in changed)
        )

    def _draft_stand_ins(self, names: list[str]) -> dict[str, str]:
        """Parts that trade URLs cannot be replaced one by one, so copies of them are served in the meantime."""
        token = secrets.token_hex(4)
        stand_ins = {name: name_of_stand_in(name, token) for name in names}
        for name, stand_in in stand_ins.items():
            with self._destination.drafts[name].open("rb") as part, self._destination.draft(stand_in) as copy:
                shutil.copyfileobj(part, copy)
        return stand_ins

    def _put_interim_index(self, parts: tuple[PartRecord, ...], waiting: set[str], stand_ins: dict[str, str]) -> None:
        """A part that gives URLs to another has to keep them until the index names that."""

        def for_now(part: PartRecord) -> PartRecord:
            if part.name in stand_ins:
                return replace(part, name=stand_ins[part.name])
            return self._before.get(part.name, part) if part.name in waiting else part

        self._draft_index(map(for_now, parts))
        self._destination.put([self._name])
        self._draft_index(parts)
