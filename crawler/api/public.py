"""The functions that `crawler` exports."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import timedelta
from pathlib import Path
from typing import TypedDict, Unpack

from lxml import etree

from crawler.api.jobs import Run, crawl_site
from crawler.api.lists import write_list
from crawler.api.state import Status
from crawler.config.options import MAX_URLS, Options, parse_duration, with_given
from crawler.events import Observer
from crawler.sitemaps import xml
from crawler.sitemaps.entry import Entry, EntryLike
from crawler.sitemaps.merge import merged

StrPath = str | os.PathLike[str]


class CrawlOptions(TypedDict, total=False):
    """The flags of `crawler crawl`, as keywords."""

    depth: int | None
    max_pages: int | None
    include: str | Sequence[str]
    exclude: str | Sequence[str]
    no_parent: bool
    strip_param: str | Sequence[str]
    drop_query: bool
    follow_nofollow: bool
    ignore_robots: bool
    ignore_noindex: bool
    recheck_after: str | float | timedelta | None
    from_sitemap: StrPath | None
    workers: int
    rate: float | None
    timeout: float
    retries: int
    max_page_size: float
    user_agent: str | None
    header: str | Sequence[str] | Mapping[str, str]
    auth: str | tuple[str, str] | None
    proxy: str | None
    ca_bundle: StrPath | None
    insecure: bool
    render: bool
    cluster: str | None
    output: StrPath
    gzip: bool
    urls_per_file: int
    no_split: bool
    public_url: str | None
    index_base_url: str | None
    images: bool
    documents: bool
    no_priority: bool
    no_lastmod: bool
    max_shrink: float


@dataclass(frozen=True)
class CrawlResult(Status):
    """The counts of `crawler status`, and the sitemap's files: its parts, if any, then the output path."""

    paths: list[Path]


def crawl(
    url: str | Sequence[str],
    *more_urls: str,
    db: StrPath = "crawl.db",
    fresh: bool = False,
    force: bool = False,
    time_limit: str | float | timedelta | None = None,
    **options: Unpack[CrawlOptions],
) -> CrawlResult:
    """Brings a site's sitemap up to date, as `crawler crawl` does, but prints nothing and handles no signal.

    Raises ValueError for a wrong option, and a subclass of CrawlError if nothing was published.
    """
    limit = None if time_limit is None else parse_duration("time_limit", time_limit)
    urls = [*([url] if isinstance(url, str) else url), *more_urls]
    outcome = crawl_site(urls, options, Run(Path(db), Observer(), fresh, force, limit))
    return CrawlResult(**asdict(outcome.status), paths=outcome.publication.written.paths)


def sitemap(entries: Iterable[EntryLike] = ()) -> etree._Element:
    """A <urlset> element that the caller may change. It is not split; `write_sitemap` does that.

    Raises ValueError, with its position, for a bad entry.
    """
    with merged(_numbered(entries)) as checked:
        document = b"".join([xml.URLSET_START, *map(xml.url_element, checked), xml.URLSET_END])
    root = etree.fromstring(document, etree.XMLParser(remove_blank_text=True))
    etree.cleanup_namespaces(root)
    return root


def write_sitemap(
    entries: Iterable[EntryLike],
    output: StrPath = "sitemap.xml",
    *,
    gzip: bool = False,
    urls_per_file: int = MAX_URLS,
    no_split: bool = False,
    index_base_url: str | None = None,
    no_priority: bool = False,
    no_lastmod: bool = False,
) -> list[Path]:
    """Writes any number of entries, split behind an index if need be. Returns the parts, if any, then the output path.

    Raises ValueError, with its position, for a bad entry; nothing is written then.
    """
    given: dict[str, object] = {"output": output, "gzip": gzip, "urls_per_file": urls_per_file, "no_split": no_split}
    given |= {"index_base_url": index_base_url, "no_priority": no_priority, "no_lastmod": no_lastmod}
    return write_list(_numbered(entries), with_given(Options(), given)).paths


def _numbered(entries: Iterable[EntryLike]) -> Iterator[tuple[str, EntryLike]]:
    if isinstance(entries, str | Mapping | Entry):
        raise ValueError("entries must be a list or another iterable of entries, not a single one")
    return ((f"entry {index + 1} (index {index})", entry) for index, entry in enumerate(entries))
