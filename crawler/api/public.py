"""The functions that `crawler` exports."""

import inspect
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, overload

from lxml import etree

from crawler.api.jobs import gravest, run_job
from crawler.api.site_run import SiteResult
from crawler.api.state import Status
from crawler.config.given import from_arguments, nearest_name, read_config, with_whole_config
from crawler.config.job import Command, job_of
from crawler.config.options import CRAWL_OPTIONS, MAX_URLS, Group
from crawler.errors import CrawlError, UsageError
from crawler.events import Observer
from crawler.lists.merge import merged
from crawler.publish.destination import check_output, held_destination
from crawler.publish.publication import Publication
from crawler.publish.writer import write_entries
from crawler.sitemaps import xml
from crawler.sitemaps.entry import Entry, EntryLike

_KEYWORDS = {name: option for name, option in CRAWL_OPTIONS.items() if option.group is not Group.MESSAGES}


@dataclass(frozen=True)
class CrawlResult(Status):
    """The counts of `crawler status`, and the sitemap's files: its parts, if any, then the output path."""

    paths: list[Any]  # each a Path, or in a bucket its URL


@overload
def crawl(url: str | Sequence[str], *more_urls: str, **options: object) -> CrawlResult: ...
@overload
def crawl(url: tuple[()] = (), **options: object) -> Any: ...
def crawl(url: str | Sequence[str] = (), *more_urls: str, **options: object) -> CrawlResult | list[CrawlResult]:
    """Brings a site's sitemap up to date, as `crawler crawl` does, but prints nothing and handles no signal.

    The keywords are that command's flags. A config file is read only if `config` names one.
    Raises ValueError for a wrong option, and a subclass of CrawlError if nothing was published.

    A config file with [[site]] tables gives a list of results. If any site fails, the gravest error is raised once
    the others have published, and its `results` has each site's result or error.
    """
    for name in options:
        if name not in _KEYWORDS:
            raise TypeError(f"unknown option {name!r}; the nearest is {nearest_name(name, _KEYWORDS)!r}")
    urls = [url] if isinstance(url, str) else list(url)
    given = from_arguments(options, [*urls, *more_urls])
    config = read_config(Path(given.values["config"])) if "config" in given.values else None
    job = job_of(given, config, with_whole_config)
    outcomes = run_job(Command.CRAWL, job, Observer())
    results = [_public(outcome.result) for outcome in outcomes]
    worst_site, worst = gravest(outcomes)
    if isinstance(worst, CrawlError | UsageError) and job.is_for_all:
        worst.results = results
        worst.add_note(f"The site is {worst_site}.")
    if isinstance(worst, Exception):
        raise worst
    published = [result for result in results if isinstance(result, CrawlResult)]
    return published if job.is_for_all else published[0]


def _public(result: SiteResult | Exception) -> CrawlResult | Exception:
    if isinstance(result, Exception):
        return result
    assert isinstance(result.conclusion, Publication)
    return CrawlResult(**asdict(result.status), paths=result.conclusion.written.paths)


def _signature_of_crawl() -> inspect.Signature:
    """So that help() and editors show each keyword."""
    signature = inspect.signature(crawl)
    url, more_urls, _ = signature.parameters.values()
    keywords = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option.default)
        for name, option in _KEYWORDS.items()
    ]
    return signature.replace(parameters=[url, more_urls, *keywords])


crawl.__signature__ = _signature_of_crawl()  # type: ignore[attr-defined]


def sitemap(entries: Iterable[EntryLike] = ()) -> etree._Element:
    """A <urlset> element that the caller may change. It is not split; `write_sitemap` does that.

    Raises ValueError, with its position, for a bad entry.
    """
    with merged(_numbered(entries)) as (checked, _):
        document = b"".join([xml.URLSET_START, *map(xml.url_element, checked), xml.URLSET_END])
    root = etree.fromstring(document, etree.XMLParser(remove_blank_text=True))
    etree.cleanup_namespaces(root)
    return root


def write_sitemap(
    entries: Iterable[EntryLike],
    output: str | os.PathLike[str] = "sitemap.xml",
    *,
    gzip: bool = False,
    urls_per_file: int = MAX_URLS,
    no_split: bool = False,
    index_base_url: str | None = None,
    no_priority: bool = False,
    no_lastmod: bool = False,
    section: Mapping[str, str] | None = None,
    split_by: str | None = None,
    add_sitemap: str | Sequence[str] = (),
) -> list[Any]:
    """Writes any number of entries, split behind an index if need be. Returns the parts, if any, then the output path.

    Each is a Path, or in a bucket its URL. Raises ValueError, with its position, for a bad entry; nothing is
    written then.
    """
    keywords = dict(locals())  # each parameter but `entries` is the option of that name
    del keywords["entries"]
    options = from_arguments(keywords).options()
    check_output(options)
    with merged(_numbered(entries)) as (checked, _), held_destination(options) as destination:
        return write_entries(checked, options, destination).paths


def _numbered(entries: Iterable[EntryLike]) -> Iterator[tuple[str, EntryLike]]:
    if isinstance(entries, str | Mapping | Entry):
        raise ValueError("entries must be a list or another iterable of entries, not a single one")
    return ((f"entry {index + 1} (index {index})", entry) for index, entry in enumerate(entries))
