"""From a 200 answer to the facts that decide its listing. A place is a path of the site, or a URL elsewhere."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from crawler.parse.directives import header_links, is_for_us, plausible_date, refresh_target, robots_directives
from crawler.parse.markup import Markup
from crawler.urls.normalise import MAX_LENGTH, escape_bytes, resolve
from crawler.urls.scope import Scope

MAX_IMAGES = 1000

_NOT_PATH_RELATIVE = re.compile(r"\s*(?:[/\\?]|[A-Za-z][A-Za-z0-9+.-]*:|$)").match


@dataclass(frozen=True)
class Reading:
    """The options that shape what is read from a page."""

    scope: Scope
    token: str
    follow_nofollow: bool = False
    max_bytes: int = 32 << 20
    render: bool = False


@dataclass(frozen=True)
class Facts:
    title: str | None
    noindex: str | None  # the tag or header that says so
    refresh: str | None  # a URL
    canonical: str | None
    bad_canonical: str | None
    links: list[str]
    relative: list[str]  # those of the links that are only ever written relative to the page's folder
    nofollow: list[str]
    alternates: list[tuple[str, str]]
    images: list[str]
    declared: str | None  # the date
    fingerprint: int
    script_only: bool


def extract(
    url: str,
    markup: Markup,
    encoding: str,
    robots_headers: list[str],
    link_headers: list[str],
    reading: Reading,
    now: float,
) -> Facts:
    scope = reading.scope
    base = (markup.base and resolve(markup.base, url, encoding)) or url
    noindex, page_nofollow = _robots(markup, robots_headers, reading.token)

    followed, unfollowed = list(dict.fromkeys(markup.links)), list(dict.fromkeys(markup.nofollow))
    if reading.follow_nofollow:
        followed, unfollowed = followed + unfollowed, []
    elif page_nofollow:
        followed, unfollowed = [], followed + unfollowed
    links = scope.paths_of(followed, base, encoding)

    canonicals = [(reference, resolve(reference, base, encoding)) for reference in markup.canonicals]
    alternates = [(tag, resolve(reference, base, encoding)) for tag, reference in markup.alternates]
    for reference, relations, tag in header_links(link_headers):
        target = resolve(escape_bytes(reference.encode("latin-1", "replace")), url)
        if "canonical" in relations:
            canonicals.append((reference, target))
        if "alternate" in relations and tag:
            alternates.append((tag, target))
    canonical, bad_canonical = _canonical(canonicals, scope, url)

    refresh = refresh_target(markup.refresh) if markup.refresh else None
    return Facts(
        title=markup.title,
        noindex=noindex,
        refresh=refresh and resolve(refresh, base, encoding),
        canonical=canonical,
        bad_canonical=bad_canonical,
        links=links,
        relative=_only_relative(followed, links, scope, base, encoding) if base == url else [],
        nofollow=scope.paths_of(unfollowed, base, encoding) if unfollowed else [],
        alternates=list(dict.fromkeys((tag.strip()[:40], scope.place(target)) for tag, target in alternates if target)),
        images=_images(markup.images, scope.site, base, encoding),
        declared=next(filter(None, (plausible_date(date, now) for date in markup.dates)), None),
        fingerprint=markup.fingerprint,
        script_only=markup.has_scripts and not markup.links and not markup.nofollow,
    )


def _only_relative(references: list[str], links: list[str], scope: Scope, base: str, encoding: str) -> list[str]:
    rooted = [reference for reference in references if reference[:1] == "/" or _NOT_PATH_RELATIVE(reference)]
    if len(rooted) == len(references):
        return []
    elsewise = set(scope.paths_of(rooted, base, encoding))
    return [path for path in links if path not in elsewise]


def _robots(markup: Markup, headers: list[str], token: str) -> tuple[str | None, bool]:
    """What says noindex, if anything does; and whether anything says nofollow."""
    sources = [(f"X-Robots-Tag: {value}", value) for value in headers]
    sources += [
        (f'<meta name="{name}" content="{value}">', value) for name, value in markup.metas if is_for_us(name, token)
    ]
    said = [(source, robots_directives(value, token)) for source, value in sources]
    noindex = next((source[:200] for source, words in said if "noindex" in words), None)
    return noindex, any("nofollow" in words for _, words in said)


def _canonical(declared: list[tuple[str, str | None]], scope: Scope, url: str) -> tuple[str | None, str | None]:
    """The other place that a page names as canonical, and what is wrong with its declarations."""
    if not declared:
        return None, None
    places = list(dict.fromkeys(scope.place(target) for _, target in declared if target))
    if len(places) > 1:
        return None, f"it conflicts with another: {places[0][:200]} and {places[1][:200]}"
    problem = next((f"it is not an http(s) URL: {written[:200]}" for written, target in declared if not target), None)
    return (places[0] if places and places[0] != scope.place(url) else None), problem


def _images(sources: Iterable[str], site: str, base: str, encoding: str) -> list[str]:
    found: dict[str, None] = {}
    for source in dict.fromkeys(sources):
        rooted = source.startswith(("/", "http://", "https://")) and len(source) < 200
        url = (
            _resolve_cached(source, base[: base.index("/", 8)], encoding) if rooted else resolve(source, base, encoding)
        )
        if url and len(url) <= MAX_LENGTH:
            found[url[len(site) :] if url.startswith(site + "/") else url] = None
            if len(found) == MAX_IMAGES:
                break
    return list(found)


_resolve_cached = lru_cache(maxsize=5000)(resolve)
