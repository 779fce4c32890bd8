"""One row for every known URL."""

import csv
import json
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import IO, Any

from crawler.config.options import Options
from crawler.events import Observer
from crawler.listing.priority import rank
from crawler.listing.verdicts import Verdicts
from crawler.reasons import Reason
from crawler.text import printable
from storage import queries
from storage.database import Database
from storage.records import Crawl

COLUMNS = (
    "url",
    "status",
    "listed",
    "reason",
    "depth",
    "inbound",
    "priority",
    "lastmod",
    "title",
    "target",
    "referrer",
    "detail",
)


def export_rows(db: Database, crawl: Crawl, options: Options) -> Iterator[dict[str, Any]]:
    """In URL order, with URLs as they are published."""
    verdicts = Verdicts(db, crawl, options)
    ranking = rank(db, verdicts, Observer())
    root = options.scope(crawl.site).published_root

    @lru_cache(maxsize=10_000)
    def url_of(url_id: int | None) -> str | None:
        found = url_id and queries.url_if_known(db, url_id)
        return root + found.path if found else None

    for url, page in queries.in_path_order(db):
        reason = verdicts.reason(url.id)
        target = verdicts.stands_for[url.id] if reason == Reason.DUPLICATE else page and page.target
        values = (
            root + url.path,
            page and page.status,
            reason is None,
            reason and str(reason),
            None if reason == Reason.UNLINKED else url.depth,
            ranking.inbound[url.id],
            None if reason else ranking.priority(url.id),
            page and page.lastmod,
            page and page.title,
            url_of(target) or (page and page.elsewhere),
            url_of(url.parent),
            page and (page.failure or page.noindex or page.detail),
        )
        yield dict(zip(COLUMNS, values, strict=True))


def write_jsonl(rows: Iterable[dict[str, Any]], file: IO[str]) -> None:
    for row in rows:
        file.write(json.dumps(row) + "\n")


def write_csv(rows: Iterable[dict[str, Any]], file: IO[str]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(COLUMNS)
    writer.writerows([_cell(value) for value in row.values()] for row in rows)


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return "true" if value else "false"
    if not isinstance(value, str):
        return value
    # A spreadsheet runs a cell that starts so, and shows one that starts with an apostrophe as text.
    return printable("'" + value if value.lstrip().startswith(("=", "+", "-", "@")) else value)
