"""Plain records of what the state file holds."""

from dataclasses import dataclass, field, replace
from enum import IntEnum, StrEnum
from typing import Any, NamedTuple

import msgspec

from storage.lastmod import Lastmod, Snapshot

# A distance from a start page is levels of links, and then hops by redirect or canonical on the last level. Both are
# packed in one integer, so that the queue's index and a flat array can order them.
MAX_HOPS = 20
_LEVEL = 32
START = _LEVEL


def depth_of(distance: int) -> int:
    return distance // _LEVEL


def hops_of(distance: int) -> int:
    return distance % _LEVEL


def one_hop_on(distance: int) -> int:
    return distance + 1


def one_level_down(distance: int) -> int:
    return (depth_of(distance) + 1) * _LEVEL


Target = int | str  # the id of one of the site's URLs, or a URL elsewhere

DENIED_STATUSES = (202, 401, 403, 406, 430)  # as firewalls use them
GONE_STATUSES = (404, 410)


class VideoFacts(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """Its addresses are paths if they are on the site."""

    thumbnail: str | None = None
    title: str | None = None
    description: str | None = None
    file: str | None = None
    player: str | None = None
    seconds: int | None = None
    published: str | None = None
    expires: str | None = None

    @property
    def missing(self) -> list[str]:
        """Of what a sitemap needs."""
        needed = {
            "a title": self.title,
            "a description": self.description,
            "a thumbnail": self.thumbnail,
            "a file or a player": self.file or self.player,
        }
        return [name for name, value in needed.items() if not value]


class ArticleFacts(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    title: str
    published: str
    language: str | None = None


class Facts(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """What a page says about itself. It is kept as JSON, so a new field needs a default and no migration."""

    title: str | None = None
    noindex: str | None = None  # the tag or header that says so
    unavailable_after: str | None = None  # when it will be noindex
    bad_canonical: str | None = None  # what is wrong with its canonical tags
    canonical_origin: str | None = None  # of its canonical, if that is not its own
    bad_hreflang: str | None = None  # why search engines pass over its hreflang tags
    script_only: bool = False  # it has scripts but no links
    says_not_found: bool = False
    gist: int | None = None  # stands for the fingerprint, where a firewall's page would differ on each request
    language: str | None = None  # of <html>
    videos: tuple[VideoFacts, ...] = ()
    article: ArticleFacts | None = None


@dataclass(frozen=True)
class Crawl:
    """The crawl as a whole.

    A run is one process's work. A walk follows the links from the start pages to their end, perhaps over several
    runs: a whole refresh begins one, and so does any change to the rules of what may be fetched.
    """

    site: str
    start_urls: list[str]  # as given, less credentials
    options: dict[str, Any]
    start_paths: list[str] = field(default_factory=list)  # with their redirects; empty until the site has answered
    root_folders: list[str] = field(default_factory=list)  # for --no-parent
    is_audit: bool = False  # it judges the site's own sitemaps, and never publishes one
    checks_a_move: bool = False  # it only follows old URLs, and has no frontier
    has_unread_sitemap: bool = False  # an audit could not download one of its files
    robots: str = ""  # the rules for this crawler
    google_robots: str | None = None  # those for Googlebot, if they are others
    run: int = 0
    first_run: int = 0  # the run that began this crawl or refresh
    walk: int = 0  # its start time, in seconds
    needs_new_walk: bool = True
    last_finished_walk: int = 0  # URLs not met since are no longer linked
    finished: bool = False
    is_partial: bool = False  # it checks some of the known pages, within a walk that may be older than itself
    started_at: str | None = None
    ended_at: str | None = None  # of the last run that finished it
    published_at: str | None = None
    published_run: int = 0  # the last run whose answers have passed the guard
    published_root: str | None = None  # what the listed paths were published under
    usual_loss: float = 0  # the share of their samples that the latest partial crawls took out
    # These hold from a publication until the next run:
    listed: int | None = None
    most_inbound: int | None = None
    finalize_options: dict[str, Any] | None = None  # if `finalize` published it, perhaps with other flags

    @property
    def noun(self) -> str:
        return "audit" if self.is_audit else "crawl"

    def without_counts(self) -> "Crawl":
        return replace(self, listed=None, most_inbound=None, finalize_options=None)

    def as_finished(self, *, with_its_walk: bool = True) -> "Crawl":
        return replace(self, finished=True, last_finished_walk=self.walk if with_its_walk else self.last_finished_walk)

    @property
    def is_rolling(self) -> bool:
        """Whether it is a partial crawl of a site that has been walked to its end before."""
        return self.is_partial and not self.is_catching_up

    @property
    def is_catching_up(self) -> bool:
        """Whether the first walk has yet to reach the end of its queue."""
        return not self.last_finished_walk


@dataclass(frozen=True)
class RunRecord:
    """One `crawl`, `audit`, `resume` or `finalize`."""

    command: str
    exit: int | None  # None while it runs, or if it was killed
    message: str | None
    started_at: str
    ended_at: str | None
    requests: int


class UrlState(StrEnum):
    """Where a URL stands in the walk that last met it."""

    QUEUED = "queued"
    HELD = "held"  # the kind of step that leads to it has been barren
    # Visited:
    LISTABLE = "listable"
    UNLISTED = "unlisted"
    FAILED = "failed"
    # Not to be fetched:
    NOFOLLOW = "nofollow"
    NOT_AN_ENTRY = "not-an-entry"  # in an audit of the entries alone
    ROBOTS = "robots"
    PAST_DEPTH = "depth"
    EXCLUDED = "excluded"
    OUTSIDE_ROOT = "outside-root"
    ACTION = "action"
    LOGOUT = "logout"
    VOLATILE_ID = "volatile-id"
    # What a kind of step was found to be, which stands for the state of each URL that it holds:
    FRUITLESS = "fruitless"
    SELF_FEEDING = "self-feeding"
    # Past a fixed limit:
    LONG_URL = "long-url"
    REPEATING_PATH = "repeating-path"
    MIRRORED_LINK = "mirrored-link"
    ENDLESS_LEVELS = "endless-levels"
    REDIRECT_CHAIN = "redirect-chain"


VISITED = frozenset({UrlState.LISTABLE, UrlState.UNLISTED, UrlState.FAILED})


class Url(NamedTuple):
    id: int
    path: str
    walk: int
    distance: int | None  # None if no followed link leads here
    parent: int | None
    state: UrlState
    linked_as: str | None = None  # how a link wrote its escapes, if not as they are normalised
    spelling: str | None = None  # the one that works, if the normalised path does not

    @property
    def published_path(self) -> str:
        return self.spelling or self.path

    @property
    def depth(self) -> int | None:
        return None if self.distance is None else depth_of(self.distance)


class Outcome(StrEnum):
    """What kind of answer a URL gave."""

    PAGE = "page"
    DOCUMENT = "document"
    REDIRECT = "redirect"
    NOT_HTML = "not-html"
    TOO_LARGE = "too-large"
    BLOCKED = "blocked"
    HTTP_ERROR = "http-error"
    NETWORK_ERROR = "network-error"
    NOT_MODIFIED = "not-modified"  # by a 304 or the checksum; never stored, as the earlier answer is kept


FAILURES = frozenset({Outcome.BLOCKED, Outcome.HTTP_ERROR, Outcome.NETWORK_ERROR})


class Answer(NamedTuple):
    outcome: Outcome
    status: int | None
    detail: str | None = None  # the error, the content type or the kind of redirect
    millis: int = 0
    size: int = 0  # of the body; if that was too large, the limit it passed


class Choice(IntEnum):
    """How a page came to be checked."""

    ROUTINE = 0
    HINTED = 1  # a change was expected, so its answer says nothing of the other pages
    AT_RANDOM = 2


class Check(NamedTuple):
    """When an answer was last confirmed, and under which options."""

    walk: int  # the last walk that visited it, with or without a request
    run: int  # the last run that asked for it
    at: int
    option_set: int | None
    choice: Choice = Choice.ROUTINE


class Failure(NamedTuple):
    """The latest of an unbroken series of temporary failures."""

    since: int
    outcome: Outcome
    detail: str | None
    is_broken_link: bool = False  # the URL has never worked, and an earlier crawl saw it fail in this way too


class History(NamedTuple):
    """The times that decide how far a stored answer is trusted."""

    fetched_at: int = 0  # last in full, and not by a 304
    changed_at: int | None = None  # in content, links or outcome
    outcome_changed_at: int | None = None


class Activity(NamedTuple):
    """How much the checks of a page have brought. The two counts fade with time."""

    finds: float = 0
    days_watched: float = 30
    cards: int = 0  # if it is a list


class CookieGate(StrEnum):
    SETS_COOKIE = "set"  # a redirect that does
    AWAITS_JAR = "due"  # part of a redirect loop that set one, and queued to be tried with a cookie jar
    NEEDS_JAR = "jar"  # fetched with one


class Validators(NamedTuple):
    """For a conditional request, and the headers that a 304 may change."""

    etag: str | None = None
    last_modified: str | None = None
    robots_header: str | None = None
    link_header: int | None = None  # a checksum


class Blocks(NamedTuple):
    """The title, the media and the text outside links and form controls, as `storage.packing` packs them."""

    hashes: bytes = b""
    link_texts: int = 0  # a checksum
    # Only if the URL has a query or a date:
    claims: bytes | None = None
    main_links: bytes = b""
    cards: bytes = b""  # a bit for each followed link: whether it is an entry of a list


class Content(NamedTuple):
    """The page as it was last read. This outlasts answers without a body, in case the page comes back."""

    parser_version: int
    rendered: bool
    fingerprint: int  # of the main text
    digest: int | None  # of the whole body; None for a document, and once the page is gone
    likeness: int | None = None  # shared by pages that look alike; None if there is too little to go by
    blocks: Blocks = Blocks()


class Links(NamedTuple):
    """As `storage.packing` packs them."""

    followed: bytes = b""
    nofollow: bytes = b""
    mirrored: bytes = b""  # relative links of a page that repeats one above it
    alternates: str | None = None
    images: bytes | None = None


class Page(NamedTuple):
    """What a URL last answered."""

    answer: Answer
    check: Check
    failure: Failure | None = None
    target: Target | None = None  # of the redirect or canonical
    cookie_gate: CookieGate | None = None
    validators: Validators = Validators()
    content: Content | None = None
    facts: Facts = Facts()
    lastmod: Lastmod = Lastmod()
    links: Links = Links()
    history: History = History()
    activity: Activity = Activity()
    snapshot: Snapshot | None = None

    @property
    def has_worked(self) -> bool:
        return self.answer.outcome not in FAILURES

    @property
    def is_indexable(self) -> bool:
        """By its own word."""
        return self.answer.outcome is Outcome.PAGE and self.facts.noindex is None and self.target is None

    @property
    def uses_jar(self) -> bool:
        return self.cookie_gate in (CookieGate.AWAITS_JAR, CookieGate.NEEDS_JAR)

    @property
    def was_turned_away(self) -> bool:
        """At the last try, by a firewall or for asking too often. That says nothing of the page."""
        if self.failure is None:
            return self.answer.outcome is Outcome.BLOCKED or self.answer.status == 429
        return self.failure.outcome is Outcome.BLOCKED or (self.failure.detail or "").startswith("HTTP 429")

    @property
    def covered_failure(self) -> str | None:
        """The failure for which the last good answer stands in, in words."""
        if self.failure and self.has_worked:
            return f"{self.failure.outcome}: {self.failure.detail}"
        return None


class PartRecord(msgspec.Struct, frozen=True):
    name: str  # of its file
    section: str  # empty for the URLs that are in none
    number: int
    first_url: str  # it holds its section's URLs from this one up to the next part's first
    checksum: int
    date: str | None  # in the index


class Layout(msgspec.Struct, frozen=True):
    """What a crawl remembers of the files that it published at one output path."""

    cut: str = ""  # the options that decide which URLs share a part; a fresh crawl empties this alone
    parts: tuple[PartRecord, ...] = ()  # none, for a single file
    is_always_an_index: bool = False
    added: tuple[str, ...] = ()  # the URLs of other tools' files that the index may name

    @property
    def names(self) -> set[str]:
        return {part.name for part in self.parts}
