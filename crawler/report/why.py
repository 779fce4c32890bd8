"""Why one URL is listed or not."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from crawler.config.options import Options
from crawler.dates import format_time
from crawler.errors import UsageError
from crawler.listing.alternates import Alternates
from crawler.listing.priority import exact_priority, priority_for
from crawler.listing.verdicts import Verdicts
from crawler.reasons import DOCUMENT, REMEDIES, Reason
from crawler.text import plural
from crawler.urls import traps
from crawler.urls.credentials import without_credentials
from crawler.urls.normalise import resolve
from crawler.urls.robots import Robots
from crawler.urls.scope import Scope
from storage import queries
from storage.database import Database
from storage.frontier import MAX_HOPS
from storage.records import Crawl, Page, Url

_SHOWN = 10
_SENTENCES = {
    Reason.QUEUED: "it is in the queue and has not been fetched yet",
    Reason.REDIRECT: "it redirects to another URL",
    Reason.CANONICAL: "it names another URL as canonical",
    Reason.DUPLICATE: "its folder is listed with the same content",
    Reason.NOINDEX: "it asks not to be indexed",
    Reason.NOFOLLOW: "every link to it is nofollow, so it was not fetched",
    Reason.UNLINKED: "no link leads to it any more",
    Reason.ROBOTS: "robots.txt forbids fetching it",
    Reason.EXCLUDED: "the crawl's options rule it out",
    Reason.DEPTH: "it is deeper than the crawl goes",
    Reason.TRAP: "it looks like part of an endless trap",
    Reason.NOT_HTML: "it is not HTML",
    Reason.TOO_LARGE: "its body is too large",
    Reason.BLOCKED: "the site turned the crawler away",
    Reason.HTTP_ERROR: "it answers with an error",
    Reason.NETWORK_ERROR: "no usable answer came",
    Reason.MAX_PAGES: "--max-pages was filled by pages nearer the start",
    Reason.URL_LENGTH: "the protocol takes URLs of 12 to 2,047 characters",
}
_DATE_SOURCES = {
    "declared": "as the page declares (JSON-LD dateModified or article:modified_time)",
    "header": "from the Last-Modified header",
    "observed": "when a crawl saw that its main content had changed",
}

Section = tuple[str, list[str]]


@dataclass(frozen=True)
class Explanation:
    url: str
    listed: bool
    verdict: str
    sections: list[Section]


def explain(db: Database, crawl: Crawl, options: Options, typed: str) -> Explanation:
    scope = options.scope(crawl.site)
    url = _meant(typed, scope)
    path = scope.path_of(url)
    if path is None:
        return Explanation(url, False, f"Not listed: it is not on the crawled site, {crawl.site}.", [])
    found = queries.by_path(db, path)
    if found is None:
        return _never_met(db, crawl, path)
    return _Explainer(db, crawl, options, *found).explanation()


def _meant(typed: str, scope: Scope) -> str:
    """A URL, one without its scheme, or a path."""
    text = typed.strip()
    if "://" not in text.partition("?")[0] and not text.startswith("/"):
        with_scheme = resolve(f"http://{text}")
        names_a_host = with_scheme and (scope.path_of(with_scheme) or re.match(r"[\w-]+(\.[\w-]+)*\.[a-z]{2,}/", text))
        text = with_scheme if with_scheme and names_a_host else f"/{text}"
    url = resolve(text, scope.site)
    if url is None:
        raise UsageError(f"{without_credentials(typed)!r} is neither an http(s) URL nor a path.")
    return url


def _never_met(db: Database, crawl: Crawl, path: str) -> Explanation:
    so_far = "" if crawl.finished else " so far (the crawl is unfinished)"
    meaning = [
        f"No page that was read{so_far} links to it. It may be an orphan, be linked only by scripts, or lie behind a "
        "page that was not fetched."
    ]
    sections = [
        ("Meaning", meaning),
        ("To change it", ["Link to it, or try --from-sitemap, another start URL or --render."]),
    ]
    if rule := Robots(crawl.robots).rule_against(path):
        meaning.append(f"robots.txt would forbid it anyway: {rule}")
    near = {path.rstrip("/"), path + "/", path.lower(), path.partition("?")[0]} - {path}
    if known := sorted(crawl.site + other for other in near if queries.id_of(db, other)):
        sections.append(("Similar URLs", known))
    return Explanation(crawl.site + path, False, "Not listed: the crawl never met this URL.", sections)


class _Explainer:
    def __init__(self, db: Database, crawl: Crawl, options: Options, url: Url, page: Page | None) -> None:
        self._db, self._crawl, self._options, self._url = db, crawl, options, url
        self._verdicts = Verdicts(db, crawl, options)
        self._reason = self._verdicts.reason(url.id)
        self._page = page

    def explanation(self) -> Explanation:
        reason, page = self._reason, self._page
        referrers = self._referrers()
        sections = [
            ("Evidence", list(self._evidence())),
            ("To change it", list(self._remedies())),
            ("Click path", self._click_path()),
            ("Linked from", self._linked_from(referrers)),
        ]
        if page and not reason:
            source = _DATE_SOURCES.get(page.lastmod_source or "")
            none = "None: neither the page nor its server gives a date to trust, and no change has been seen."
            sections += [
                ("Priority", [self._priority(len(referrers))]),
                ("Lastmod", [f"{page.lastmod}, {source}" if page.lastmod else none]),
                ("hreflang", list(self._alternates(page))),
            ]
        verdict = (
            f"Not listed ({reason}): {_SENTENCES[reason]}."
            if reason
            else "Listed: it answers 200, and nothing rules it out."
        )
        return Explanation(
            self._crawl.site + self._url.path, not reason, verdict, [section for section in sections if section[1]]
        )

    def _path(self, url_id: int) -> str:
        return queries.url_by_id(self._db, url_id).path

    def _evidence(self) -> Iterator[str]:
        url, page, reason, options = self._url, self._page, self._reason, self._options
        if reason == Reason.ROBOTS:
            yield f"robots.txt: {Robots(self._crawl.robots).rule_against(url.path)}"
        elif reason == Reason.DEPTH:
            yield f"It is at level {url.depth}, and --depth is {options.depth}."
        elif reason == Reason.TRAP:
            yield f"The trap: {traps.DESCRIPTIONS[url.state]}. Its pattern: {traps.pattern_for(url.state, url.path)}"
        elif reason == Reason.EXCLUDED:
            yield self._exclusion()
        elif reason == Reason.DUPLICATE:
            yield f"It is the same as {self._path(self._verdicts.stands_for[url.id])}"
        if page is None:
            return
        answer = page.detail if page.status != 200 else f"HTTP 200, {page.detail or 'HTML'}"
        yield f"{answer} (checked {format_time(page.checked_at)})"
        if page.title:
            yield f"Title: {page.title}"
        if page.failure and page.failing_since:
            yield (
                f"Failing since {format_time(page.failing_since)} ({page.failure}); "
                "the last good answer stands for 7 days."
            )
        if page.noindex:
            yield page.noindex + (" (ignored, by --ignore-noindex)" if options.ignore_noindex else "")
        yield from self._chain(page)
        if problem := self._verdicts.ignored_canonical(url.id) or page.bad_canonical:
            yield f"A canonical is ignored, as {problem}"

    def _exclusion(self) -> str:
        pattern = self._options.patterns.excluded_by(self._crawl.site + self._url.path)
        if pattern is not None:
            return f"It matches --exclude {shlex.quote(pattern)}"
        if self._url.state == "excluded:parent":
            return f"--no-parent keeps the crawl under {' and '.join(self._crawl.roots)}"
        if self._url.state == "excluded:action":
            return "/cdn-cgi/ and add-to-cart= URLs are actions, not pages, and are never fetched."
        return f"It matches no --include ({', '.join(map(shlex.quote, self._options.include))})."

    def _chain(self, first: Page) -> Iterator[str]:
        page: Page | None = first
        seen = [self._url.id]
        while page and (page.target or page.elsewhere) and len(seen) <= MAX_HOPS:
            verb = "redirects to" if page.outcome == Reason.REDIRECT else "names as canonical"
            source = self._path(seen[-1])
            if page.target is None:
                yield f"{source} {verb} {page.elsewhere} (another site)"
                return
            fate = "a loop" if page.target in seen else self._verdicts.reason(page.target) or "listed"
            yield f"{source} {verb} {self._path(page.target)} ({fate})"
            if page.target in seen:
                return
            seen.append(page.target)
            page = queries.page_by_id(self._db, page.target)

    def _remedies(self) -> Iterator[str]:
        reason, page, state = self._reason, self._page, self._url.state
        if reason == Reason.DEPTH or state == traps.DEEP:
            yield f"crawler resume --depth {self._url.depth}"
        elif reason in REMEDIES:
            yield f"Crawl with {REMEDIES[reason]}."
        elif reason == Reason.QUEUED:
            yield "crawler resume" + (" --max-pages N, with a higher N" if self._crawl.finished else "")
        elif reason == Reason.EXCLUDED and state != "excluded:action":
            yield "Run `crawler crawl` again with that flag changed or left out."
        elif reason == Reason.UNLINKED:
            yield "Link to it, or keep it with --from-sitemap."
        elif page and reason == Reason.NOT_HTML and page.outcome == DOCUMENT:
            yield "Crawl with --documents."
        elif page and reason == Reason.CANONICAL and page.elsewhere:
            yield "If that is where this site is published, crawl with --public-url."
        elif page and reason and page.status in (401, 403):
            yield "Pass --auth or --header, or let the crawler through the firewall."
        elif page and reason and page.failing_since:
            yield "`crawler resume` tries it again; --timeout and --retries give it longer."

    def _click_path(self) -> list[str]:
        if self._reason == Reason.UNLINKED:
            return []
        steps = [self._url]
        while steps[-1].parent and len(steps) < 30_000 and (parent := queries.url_if_known(self._db, steps[-1].parent)):
            steps.append(parent)
        lines = [f"{step.depth or '-':>2}  {step.path}" for step in reversed(steps)]
        if steps[-1].parent is None:
            lines[0] += "  (a start page)" if steps[-1].path in self._crawl.starts else "  (from --from-sitemap)"
        return lines if len(lines) <= 2 * _SHOWN else [*lines[:_SHOWN], "    ...", *lines[-_SHOWN:]]

    def _referrers(self) -> list[int]:
        """The distinct other pages that link to this URL, or to an alias of it."""
        verdicts, own = self._verdicts, self._url.id
        names = {own, *(alias for alias in verdicts.aliases if verdicts.stands_for[alias] == own)}
        found = bytearray(len(verdicts.stands_for))
        for source in queries.linking_to(self._db, names):
            found[verdicts.stands_for[source]] |= verdicts.has_links[source]
        return [source for source, links in enumerate(found) if links and source != own]

    def _linked_from(self, referrers: list[int]) -> list[str]:
        if not referrers:
            return ["No page has a link to it that counts."]
        more = [f"and {len(referrers) - _SHOWN:,} more"] if len(referrers) > _SHOWN else []
        return [f"{plural(len(referrers), 'page')}:", *map(self._path, referrers[:_SHOWN]), *more]

    def _priority(self, inbound: int) -> str:
        most = self._crawl.most_inbound
        if self._url.id == self._verdicts.home:
            return "1.0, as it is the start page"
        if most is None:
            return (
                f"0.1 + 0.9 × ln(1 + {inbound}) / ln(1 + most), "
                "where the most links to any page are known once the crawl ends"
            )
        if not (most := max(most, inbound)):
            return "0.1, as no listed page has a link to it"
        exact = exact_priority(inbound, most)
        return (
            f"{priority_for(inbound, most)}, from 0.1 + 0.9 × ln(1 + {inbound}) / ln(1 + {most}) = {exact:.2f}; "
            f"the most linked page has {most:,}"
        )

    def _alternates(self, page: Page) -> Iterator[str]:
        group, dropped = Alternates(self._db, self._verdicts, self._crawl.site).verify(self._url.id, page.alternates)
        yield from (f"{tag}  {url}" for tag, url in group.items())
        for item in dropped:
            yield (
                f"{item.tag}  {self._path(item.target) if isinstance(item.target, int) else item.target} is "
                f"dropped: {item.why}"
            )
