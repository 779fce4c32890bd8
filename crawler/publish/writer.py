"""Streams checked entries into one sitemap, or into parts and their index."""

import itertools
import json
import secrets
import shutil
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from msgspec.structs import replace

from crawler.config.options import MAX_URLS, OutputOptions
from crawler.config.sections import NEWS_SECTION, SectionPatterns, SplitBy
from crawler.errors import UsageError
from crawler.publish.destination import Destination
from crawler.publish.names import (
    JOURNAL_START,
    check_names_are_free,
    name_of_journal,
    name_of_part,
    name_of_stand_in,
    names_under,
    part_urls,
    pending_names,
    section_of,
)
from crawler.publish.parts import Format, Part, PartWriter, date_in_index, ranges
from crawler.publish.sections import REST, LineSpool, Sorter
from crawler.sitemaps.entry import CheckedEntry
from crawler.sitemaps.reader import part_name
from crawler.urls.normalise import origin_of
from storage.records import Layout, PartRecord


@dataclass(frozen=True)
class Written:
    paths: list[Path | str]  # the parts, then the index; or the one file; or nothing, for standard output
    urls: int
    changed: int  # files whose bytes differ from before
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
    layout: Layout | None = None  # of the last publication
    remember: Callable[[Layout], None] = lambda layout: None


NO_SITE = Site()


class _Drafted(NamedTuple):
    record: PartRecord
    part: Part


def write_entries(
    entries: Iterable[CheckedEntry], output: OutputOptions, destination: Destination | None, site: Site = NO_SITE
) -> Written:
    """Unless `output` says, parts are served from the site's root, or else from the first entry's origin.

    The caller holds the destination's lock. Without a destination, the sitemap goes to standard output.
    """
    entries = iter(entries)
    first = next(entries, None)
    if first is None:
        raise UsageError("There are no entries, and an empty sitemap is not valid. Nothing was written.")
    entries = itertools.chain([first], entries)
    if destination is None:
        form = Format(output)
        part = PartWriter(map(form.line, entries), form, None).write_part(sys.stdout.buffer)
        sys.stdout.buffer.flush()
        site.remember(Layout(cut=output.output))
        return Written(paths=[], urls=part.urls, changed=1, index_base_url=None, over_limits=part.is_over_limits)
    base_url = output.index_base_url or site.root or origin_of(first.url)
    return _Files(output, destination, base_url, site).write(entries)


class _Files:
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
        self._before = site.layout or Layout()
        self._parts_before = self._before.parts if self._before.cut == self._cut else ()
        self._added_names = names_under(base_url, output.add_sitemap)  # beside the parts
        self._by_name_before = {part.name: part for part in self._before.parts}

    def write(self, entries: Iterable[CheckedEntry]) -> Written:
        sorter = Sorter(self._output, self._format, self._site.root, {part.section for part in self._parts_before})
        with closing(LineSpool()) as spool:
            sorter.sort(entries, spool, news_apart=self._site.news_apart)
            drafted = self._draft_parts(spool) if self._needs_an_index(spool) else []
            parts = [(record.section, part) for record, part in drafted] or [(REST, self._draft_single(spool))]
        records = [record for record, _ in drafted]
        changed = self._publish(records)
        urls_by_section: Counter[str] = Counter()
        for section, part in parts:
            urls_by_section[section] += part.urls
        return Written(
            paths=[self._destination.place_of(name) for name in (*(record.name for record in records), self._name)],
            urls=urls_by_section.total() - urls_by_section[NEWS_SECTION],
            changed=changed,
            index_base_url=self._base_url if drafted else None,
            over_limits=any(part.is_over_limits for _, part in parts),
            urls_by_section=dict(urls_by_section),
            sections_past_the_limit=sorter.sections_past_the_limit,
            empty_sections=tuple(name for name in sorter.named if name not in urls_by_section),
        )

    def _needs_an_index(self, spool: LineSpool) -> bool:
        """A site that has outgrown one file keeps its parts when it shrinks."""
        if self._is_always_an_index or (self._parts_before and not self._before.is_always_an_index):
            return True
        if self._max_urls is None:
            return False
        whole = self._format.empty_part()
        return any(whole.fill(batch, self._max_urls) < len(batch) for batch in spool.batches(REST))

    def _draft_single(self, spool: LineSpool) -> Part:
        with self._destination.draft(self._name) as file:
            return PartWriter(spool.lines(REST), self._format, None).write_part(file)

    def _draft_parts(self, spool: LineSpool) -> list[_Drafted]:
        """And their index."""
        drafted = [part for section in spool.sections for part in self._draft_section(section, spool)]
        drafted.sort(key=lambda part: (part.record.section, part.record.number))
        self._check_names([record.name for record, _ in drafted])
        self._draft_index(record for record, _ in drafted)
        return drafted

    def _draft_index(self, parts: Iterable[PartRecord]) -> None:
        own = [(f"{self._base_url}/{quote(part.name)}", part.date) for part in parts]
        added = [(url, None) for url in self._output.add_sitemap]
        with self._destination.draft(self._name) as file:
            self._format.write_index(file, [*own, *added])

    def _draft_section(self, section: str, spool: LineSpool) -> Iterator[_Drafted]:
        before = [part for part in self._parts_before if part.section == section]
        if section == NEWS_SECTION:  # all of it is replaced within two days, so there is nothing to keep in place
            before = []
        first_urls = {part.number: part.first_url for part in before}
        new_numbers = itertools.count(max(first_urls, default=1) + 1)
        lines = spool.lines(section)
        for urls, first_number, urls_per_part in ranges(spool.batches(section), before, self._format, self._max_urls):
            writer = PartWriter(itertools.islice(lines, urls), self._format, urls_per_part)
            numbers = itertools.chain([first_number], new_numbers)
            while writer.has_lines():
                number = next(numbers)
                name = name_of_part(self._name, section, number)
                with self._destination.draft(name) as file:
                    part = writer.write_part(file)
                first_url = min(part.first_url, first_urls.get(number, part.first_url))
                record = PartRecord(name, section, number, first_url, part.checksum, self._date(name, part))
                yield _Drafted(record, part)

    def _date(self, name: str, part: Part) -> str | None:
        if not self._before.parts:
            return part.lastmod
        return date_in_index(part, self._by_name_before.get(name), self._site.crawl_ended, time.time())

    def _check_names(self, names: list[str]) -> None:
        count = len(names) + len(self._output.add_sitemap)
        if count > MAX_URLS:
            raise UsageError(
                f"An index holds {MAX_URLS:,} files at most, and this would take {count:,}. Raise --urls-per-file."
            )
        if clashes := self._added_names & {*names, self._name}:
            raise UsageError(f"--add-sitemap names {min(clashes)}, which this sitemap would write too. Rename one.")

    def _publish(self, parts: list[PartRecord]) -> int:
        """Puts the drafts that differ in place, and removes stale parts. Returns how many files changed."""
        destination = self._destination
        after = Layout(self._cut, tuple(parts), self._is_always_an_index, self._output.add_sitemap)
        ever_added = tuple(dict.fromkeys(self._before.added + after.added))
        served = {part_name(url) for url in part_urls(destination) if url not in ever_added}
        pending = pending_names(destination)
        ours = {*self._before.names, *pending, *filter(self._is_named_as_our_part, served)}
        changed = [part.name for part in parts if destination.would_change(part.name)]
        index = [self._name] if destination.would_change(self._name) else []
        new = [name for name in changed if name not in served]
        known = [name for name in changed if name in served]
        check_names_are_free([name for name in new if name not in ours], destination, self._output)
        gains_parts = not served >= after.names
        changes_several = len(known) > 1 or (known and gains_parts)
        may_trade_urls = changes_several and not self._keeps_ranges(parts, served, known)
        stand_ins = self._draft_stand_ins(known if may_trade_urls else [])
        stale = sorted({*ours, *stand_ins.values()} - after.names - self._added_names)
        with destination.uninterrupted():
            with self._journal({*pending, *new, *stand_ins, *stale}):
                self._site.remember(replace(after, added=ever_added))
                destination.put([*new, *stand_ins.values()])
                if stand_ins or (known and gains_parts):
                    self._put_interim_index(parts, set(known), stand_ins)
                    index = [self._name]
                destination.put(known)
                destination.put(index)
                for name in stale:
                    destination.remove(name)
            self._site.remember(after)
        return len(changed) + len(index)

    def _is_named_as_our_part(self, name: str) -> bool:
        """The state may not know a part of ours, if the run that wrote it could not store the state."""
        section = section_of(self._name, name)
        if section is not None and self._output.split_by and self._before.parts:
            return True
        return section in (REST, NEWS_SECTION, *SectionPatterns(self._output.section).names)

    def _keeps_ranges(self, parts: list[PartRecord], served: set[str], changed: list[str]) -> bool:
        """Whether a URL can leave a served part only for a new one."""
        before = {part.name: part for part in self._parts_before}
        sections, sections_before = ({part.section for part in some} for some in (parts, self._parts_before))
        return (
            self._output.split_by != SplitBy.LANGUAGE  # a page may change its language
            and sections ^ sections_before <= {NEWS_SECTION}
            and served == before.keys()
            and all(self._format.holds(self._destination.on_disk(name), before[name]) for name in changed)
        )

    def _draft_stand_ins(self, names: list[str]) -> dict[str, str]:
        """Parts that trade URLs cannot be replaced one by one, so copies of them are served in the meantime."""
        token = secrets.token_hex(4)
        stand_ins = {name: name_of_stand_in(name, token) for name in names}
        for name, stand_in in stand_ins.items():
            with self._destination.drafts[name].open("rb") as part, self._destination.draft(stand_in) as copy:
                shutil.copyfileobj(part, copy)
        return stand_ins

    def _put_interim_index(self, parts: list[PartRecord], waiting: set[str], stand_ins: dict[str, str]) -> None:
        """A part that gives URLs to another has to keep them until the index names that."""

        def for_now(part: PartRecord) -> PartRecord:
            if part.name in stand_ins:
                return replace(part, name=stand_ins[part.name])
            return self._by_name_before.get(part.name, part) if part.name in waiting else part

        self._draft_index(map(for_now, parts))
        self._destination.put([self._name])
        self._draft_index(parts)

    @contextmanager
    def _journal(self, names: set[str]) -> Iterator[None]:
        """It stays if the publication fails, so that the next one knows these files for its own."""
        journal = name_of_journal(self._name)
        if names:
            with self._destination.draft(journal) as file:
                file.write((JOURNAL_START + "\n".join(sorted(names))).encode())
            self._destination.put([journal])
        yield
        if names:
            self._destination.remove(journal)
