"""Every option, once. Each field is the flag, the Python keyword and the TOML key of the same name."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from enum import Enum, IntEnum, auto
from functools import cached_property
from pathlib import Path
from typing import Any

from crawler.config import values
from crawler.config.credentials import AUTH, HEADERS, PROXY
from crawler.config.sections import PUBLICATION_NAME, SECTIONS, SPLIT
from crawler.config.values import DURATION, NAMES, PATH, PATTERNS, Switch, ValueType, number, whole_number
from crawler.urls.parameters import VolatileId
from crawler.urls.scope import Scope, UrlPatterns

MAX_URLS = 50_000
MEGABYTE = 1 << 20
AUDIT_DB = "audit.db"

_ONLY_FOR_A_SITEMAP = ("budget", "images", "videos", "news", "ignore_content")
_LEVELS = number(int, 1, 10**8, "a whole number of 1 or more (the start page is level 1; the default is 1,000)")
_PAGES = number(int, 1, 10**12, "a whole number of 1 or more")
_RATE = number(float, 1e-5, 1e9, "a number above 0")
_SECONDS = number(float, 0.001, 86_400, "a number above 0 and up to 86,400", "S")
_MEGABYTES = number(float, 1e-6, 2000, "a number above 0 and up to 2,000", "MB")
_PERCENT = number(float, 0, 100, "a number from 0 to 100", "PCT")


class Group(Enum):
    """The panels of --help, in order. A command takes whole groups, or single options."""

    JOB = "Job"
    AUDIT = "Audit"
    CRAWLED = "What is crawled"
    LISTED = "What is listed"
    SPEED = "Speed"
    CONNECTION = "Connection"
    CREDENTIALS = "Credentials (never stored)"
    OUTPUT = "Output"
    GUARD = "Guard"
    MESSAGES = "Messages"


class Effect(IntEnum):
    """What it takes to apply a changed option to a stored crawl. Each includes those before it."""

    NONE = auto()
    REWALK = auto()  # follow the stored links again, with no request for a page that is already checked
    REFETCH = auto()  # fetch every page in full, as its stored facts may no longer hold


class Kept(Enum):
    """Where an option may last beyond one command."""

    IN_STATE_AND_CONFIG = auto()
    IN_CONFIG = auto()
    NOWHERE = auto()


@dataclass(frozen=True)
class Option:
    """What is declared about a field of `Options`."""

    name: str
    default: Any
    type: ValueType
    group: Group
    help: str
    short: str | None = None
    on_change: Effect = Effect.NONE
    kept: Kept = Kept.IN_STATE_AND_CONFIG

    @property
    def flag(self) -> str:
        return flag_of(self.name)

    @property
    def opposite(self) -> str:
        """The name that turns a switch off."""
        return self.name.removeprefix("no_") if self.name.startswith("no_") else f"no_{self.name}"


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def option(default: Any, type: ValueType, group: Group, help: str, **details: Any) -> Any:
    """A field of the options. `details` are the last fields of `Option`."""
    metadata = {"type": type, "group": group, "help": help, **details}
    return field(default=default, repr=not type.without_secrets, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class OutputOptions:
    """Where and how a sitemap is written."""

    output: str = option(
        "sitemap.xml",
        values.PATH_OR_BUCKET_URL,
        Group.OUTPUT,
        "A .xml, .txt or .gz file, also in a bucket; - is standard output.",
        short="-o",
    )
    gzip: bool = option(False, Switch(), Group.OUTPUT, "Compress every file and add .gz.")
    urls_per_file: int = option(MAX_URLS, whole_number(1, MAX_URLS), Group.OUTPUT, "Split past N URLs.")
    no_split: bool = option(False, Switch(), Group.OUTPUT, "One file, whatever its size.")
    index_base_url: str | None = option(
        None, values.BASE_URL, Group.OUTPUT, "Where the parts are served. Default: the site's root."
    )
    section: tuple[str, ...] = option((), SECTIONS, Group.OUTPUT, "Give URLs that match parts of their own.")
    split_by: str | None = option(None, SPLIT, Group.OUTPUT, "A section for each language or first folder.")
    add_sitemap: tuple[str, ...] = option((), values.URLS, Group.OUTPUT, "Name another tool's sitemap in the index.")
    no_priority: bool = option(False, Switch(), Group.OUTPUT, "Leave out priority.")
    no_lastmod: bool = option(False, Switch(), Group.OUTPUT, "Leave out lastmod.")
    force: bool = option(
        False, Switch(), Group.GUARD, "Publish whatever the guard says, and over any file.", kept=Kept.NOWHERE
    )

    @property
    def place(self) -> str:
        """The output's path or URL, with the ending that --gzip adds; or - for standard output."""
        lacks_the_ending = self.gzip and self.output != "-" and not self.output.lower().endswith(".gz")
        return f"{self.output}.gz" if lacks_the_ending else self.output

    @property
    def asks_for_an_index(self) -> bool:
        return bool(self.section or self.split_by or self.add_sitemap)


@dataclass(frozen=True, kw_only=True)
class Options(OutputOptions):
    """Holds checked values. `Given` makes one from what a user wrote."""

    config: str | None = option(
        None, PATH, Group.JOB, "The config file. Default: crawler.toml, if any.", short="-c", kept=Kept.NOWHERE
    )
    db: str = option("crawl.db", PATH, Group.JOB, "The state file.", kept=Kept.IN_CONFIG)
    keep_state: str | None = option(
        None, values.BUCKET_URL, Group.JOB, "Keep the state file in a bucket between runs.", kept=Kept.IN_CONFIG
    )
    site: tuple[str, ...] = option(
        (), values.SITES, Group.JOB, "Pick one of the config file's sites.", kept=Kept.NOWHERE
    )
    fresh: bool = option(False, Switch(), Group.JOB, "Discard the stored crawl and start over.", kept=Kept.NOWHERE)
    budget: values.BudgetSize | None = option(
        None,
        values.BUDGET,
        Group.JOB,
        "Do the most useful work that fits, and publish: 4h, or 50000 requests.",
        kept=Kept.IN_CONFIG,
    )
    time_limit: float | None = option(
        None, DURATION, Group.JOB, "Pause after this long: 90s, 30m, 2h.", kept=Kept.IN_CONFIG
    )
    recheck_after: float | None = option(
        None, DURATION, Group.JOB, "In a refresh, skip pages checked more recently than this: 7d."
    )

    sitemap_file: tuple[str, ...] = option(
        (), values.FILES, Group.AUDIT, "Judge this sitemap or list on disk. It can also be an argument."
    )
    entries_only: bool = option(
        False, Switch(), Group.AUDIT, "Fetch the sitemap's entries, and follow no link.", on_change=Effect.REWALK
    )

    depth: int | None = option(
        None,
        _LEVELS,
        Group.CRAWLED,
        "Levels to crawl; the start page is level 1. Default: 1000.",
        short="-d",
        on_change=Effect.REWALK,
    )
    max_pages: int | None = option(None, _PAGES, Group.CRAWLED, "Finish once N pages are listable.")
    exclude: tuple[str, ...] = option(
        (), PATTERNS, Group.CRAWLED, "Neither fetch nor list URLs that match.", on_change=Effect.REWALK
    )
    no_parent: bool = option(
        False, Switch(), Group.CRAWLED, "Stay under the start URL's folder.", on_change=Effect.REWALK
    )
    strip_param: tuple[str, ...] = option(
        (), NAMES, Group.CRAWLED, "Remove this query parameter.", on_change=Effect.REFETCH
    )
    drop_query: bool = option(False, Switch(), Group.CRAWLED, "Remove every query.", on_change=Effect.REFETCH)
    keep: tuple[str, ...] = option(
        (), PATTERNS, Group.CRAWLED, "Never treat matching URLs as junk.", on_change=Effect.REFETCH
    )
    follow_nofollow: bool = option(
        False, Switch(), Group.CRAWLED, "Follow and count nofollow links.", on_change=Effect.REFETCH
    )
    ignore_robots: bool = option(False, Switch(), Group.CRAWLED, "Do not read robots.txt.", on_change=Effect.REWALK)
    from_sitemap: tuple[str, ...] = option(
        (), values.FILES_OR_URLS, Group.CRAWLED, "Also start from a sitemap, feed or list.", on_change=Effect.REWALK
    )

    include: tuple[str, ...] = option((), PATTERNS, Group.LISTED, "List only URLs that match.", on_change=Effect.REWALK)
    ignore_noindex: bool = option(
        False, Switch(), Group.LISTED, "List noindex pages, as for a staging site.", on_change=Effect.REWALK
    )
    documents: bool = option(False, Switch(), Group.LISTED, "List PDF and office files too.", on_change=Effect.REWALK)
    images: bool = option(False, Switch(), Group.LISTED, "Add each page's images.")
    videos: bool = option(False, Switch(), Group.LISTED, "Add each page's videos.")
    news: str | None = option(
        None, PUBLICATION_NAME, Group.LISTED, "Add a news part, for the publication of this name."
    )
    ignore_content: tuple[str, ...] = option(
        (), values.SELECTORS, Group.LISTED, "Ignore this text for lastmod and junk.", on_change=Effect.REFETCH
    )
    public_url: str | None = option(
        None, values.BASE_URL, Group.LISTED, "Where the crawled site's root is published.", on_change=Effect.REFETCH
    )

    workers: int = option(8, whole_number(1, 1024), Group.SPEED, "Requests at once, at most.", short="-w")
    processes: int | None = option(
        None, whole_number(0, 64), Group.SPEED, "Fetch in N worker processes; 0 for none. Default: automatic."
    )
    rate: float | None = option(None, _RATE, Group.SPEED, "Requests a second at most.")
    max_page_size: float = option(32, _MEGABYTES, Group.SPEED, "Largest decoded body.", on_change=Effect.REWALK)
    render: bool = option(
        False, Switch(), Group.SPEED, "Read pages as Chromium renders them.", on_change=Effect.REFETCH
    )
    cluster: str | None = option(
        None, values.CLUSTER, Group.SPEED, "Fetch pages on this Dask scheduler's workers; `none` stops that."
    )

    timeout: float = option(30, _SECONDS, Group.CONNECTION, "Deadline for a whole request.")
    retries: int = option(3, whole_number(0, 100), Group.CONNECTION, "Extra tries after a temporary failure.")
    user_agent: str | None = option(
        None, values.USER_AGENT, Group.CONNECTION, "The User-Agent to send.", on_change=Effect.REFETCH
    )
    proxy: str | None = option(None, PROXY, Group.CONNECTION, "An HTTP or HTTPS proxy.")
    ca_bundle: str | None = option(None, PATH, Group.CONNECTION, "Trust the certificate authorities in this file.")
    insecure: bool = option(False, Switch(), Group.CONNECTION, "Do not check TLS certificates.", short="-k")
    allow_host: tuple[str, ...] = option(
        (), values.HOSTS, Group.CONNECTION, "Let the site lead to this host on a private network."
    )

    auth: str | None = option(
        None, AUTH, Group.CREDENTIALS, "Basic authentication; or set CRAWLER_AUTH.", on_change=Effect.REFETCH
    )
    header: tuple[str, ...] = option(
        (), HEADERS, Group.CREDENTIALS, "'Name: value', or @FILE.", short="-H", on_change=Effect.REFETCH
    )

    max_shrink: float = option(10, _PERCENT, Group.GUARD, "Keep the old sitemap if more of it would vanish.")
    max_failing: float = option(5, _PERCENT, Group.GUARD, "Keep the old sitemap if more pages fail temporarily.")

    quiet: bool = option(False, Switch(), Group.MESSAGES, "Only warnings and errors.", short="-q", kept=Kept.IN_CONFIG)
    verbose: bool = option(False, Switch(), Group.MESSAGES, "A line for each URL.", short="-v", kept=Kept.IN_CONFIG)

    @property
    def state_path(self) -> Path:
        return Path(self.db)

    @property
    def max_seconds(self) -> float | None:
        """For requests, by --time-limit or --budget."""
        limits = [self.time_limit, self.budget and self.budget.seconds]
        return min((seconds for seconds in limits if seconds not in (None, math.inf)), default=None)

    @property
    def max_page_bytes(self) -> int:
        return round(self.max_page_size * MEGABYTE)

    @cached_property
    def patterns(self) -> UrlPatterns:
        return UrlPatterns(self.include, self.exclude)

    def scope(self, site: str, volatile_ids: Iterable[VolatileId] = ()) -> Scope:
        strip_params = frozenset(self.strip_param)
        return Scope(site, self.public_url, strip_params, self.drop_query, self.keep, tuple(volatile_ids))


OPTIONS = {each.name: Option(each.name, each.default, **each.metadata) for each in fields(Options)}
STORED_OPTIONS = {name: option for name, option in OPTIONS.items() if option.kept is Kept.IN_STATE_AND_CONFIG}
CRAWL_OPTIONS = {name: option for name, option in OPTIONS.items() if option.group is not Group.AUDIT}
AUDIT_OPTIONS = {
    name: option
    for name, option in OPTIONS.items()
    if option.group not in (Group.OUTPUT, Group.GUARD) and name not in _ONLY_FOR_A_SITEMAP
}
