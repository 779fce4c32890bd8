"""One row for every known URL."""

import csv
import json
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import IO, NamedTuple

from crawler.config.options import Options
from crawler.events import Observer
from crawler.listing import rules
from crawler.listing.entries import Entries
from crawler.listing.priority import rank
from crawler.listing.verdicts import Verdicts
from crawler.sitemaps.entry import Entry
from crawler.sitemaps.languages import normalise_language
from crawler.text import printable
from storage import queries
from storage.database import Database
from storage.queries import SitemapRow
from storage.records import Crawl, Page, Target


class ExportRow(NamedTuple):
    """Scripts read these by name and by place, so a new one goes last, before `entry`."""

    url: str
    status: int | None
    listed: bool
    reason: str | None
    depth: int | None
    inbound: int
    priority: float | None
    lastmod: str | None
    title: str | None
    target: str | None
    referrer: str | None
    detail: str | None
    entry: Entry | None  # if it is listed, and entries were asked for


_COLUMNS = ExportRow._fields[:-1]


def export_rows(db: Database, crawl: Crawl, options: Options, *, with_entries: bool = False) -> Iterator[ExportRow]:
    """In URL order, with URLs as they are published. Entries cost queries, and CSV has no use for them."""
    verdicts = Verdicts(db, crawl, options)
    ranking = rank(db, verdicts, Observer())
    entries = Entries(db, crawl, options, verdicts, ranking)
    root = options.scope(crawl.site).published_root

    @lru_cache(maxsize=10_000)
    def url_of(target: Target | None) -> str | None:
        if not isinstance(target, int):
            return target
        found = queries.url_if_known(db, target)
        return root + found.path if found else None

    for url, page in queries.in_path_order(db):
        reason = verdicts.reason(url.id)
        target = page.target if page else None
        entry = None
        if with_entries and page and not reason:
            row = SitemapRow(url.id, url.path, page.lastmod.date, queries.alternates_of(db, url.id), page.links.images)
            entry = entries.entry(row, page.facts)
        yield ExportRow(
            url=root + url.path,
            status=page.answer.status if page else None,
            listed=reason is None,
            reason=reason,
            depth=None if reason == rules.Unlinked.reason else url.depth,
            inbound=ranking.inbound[url.id],
            priority=None if reason else ranking.priority(url.id),
            lastmod=page.lastmod.date if page else None,
            title=page.facts.title if page else None,
            target=url_of(verdicts.aliases.original_of(url.id) or target),
            referrer=url_of(url.parent),
            detail=_detail(page) if page else None,
            entry=entry,
        )


def _detail(page: Page) -> str | None:
    return page.covered_failure or page.facts.noindex or page.answer.detail


def write_jsonl(rows: Iterable[ExportRow], file: IO[str]) -> None:
    for row in rows:
        fields = dict(zip(_COLUMNS, row, strict=False)) | _extensions(row.entry or Entry(row.url))
        file.write(json.dumps(fields) + "\n")


def _extensions(entry: Entry) -> dict[str, object]:
    """As `crawler build` takes them."""
    return {
        "lang": normalise_language(entry.lang) if entry.lang else None,
        "alternate": entry.alternate or {},
        "images": entry.images,
        "videos": entry.videos,
        "news": entry.news,
    }


def write_csv(rows: Iterable[ExportRow], file: IO[str]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(_COLUMNS)
    writer.writerows(map(_cell, row[: len(_COLUMNS)]) for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return "true" if value else "false"
    if not isinstance(value, str):
        return value
    # A spreadsheet runs a cell that starts so, and shows one that starts with an apostrophe as text.
    if value.lstrip().startswith(("=", "+", "-", "@")):
        return printable("'" + value)
    return printable(value)
