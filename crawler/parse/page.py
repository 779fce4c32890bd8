"""From a 200 answer to the facts and links that decide its listing."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

from crawler.content import blocks
from crawler.content.cards import cards_in
from crawler.content.echoes import Echo
from crawler.content.passages import Passages, passages_of
from crawler.content.relative_times import without_relative_times
from crawler.dates import has_passed
from crawler.media_types import Html
from crawler.parse.headers import (
    Directive,
    HeaderLink,
    Headers,
    header_links,
    is_for_us,
    is_instant,
    is_plain_canonical,
    language_tag,
    refresh_target,
    refresh_url,
    robots_directives,
    script_targets,
    unavailable_after,
)
from crawler.parse.json_ld import OwnUrls
from crawler.parse.markup import Markup, read_markup
from crawler.parse.media import article_of, videos_of
from crawler.parse.stated_dates import StatedDates, stated_dates
from crawler.urls.normalise import MAX_LENGTH, has_unusual_escape, normalised, origin_of, resolve, split
from crawler.urls.scope import Scope, has_scheme
from crawler.urls.shapes import has_query_or_date
from storage.packing import checksum, unpack_ids
from storage.records import Blocks, Facts

# Raise this when the same answer would give other facts. Pages stored by an older parser are then fetched in full.
PARSER_VERSION = 9
MAX_IMAGES = 1000

_NOT_PATH_RELATIVE = re.compile(r"\s*(?:[/\\?]|[A-Za-z][A-Za-z0-9+.-]*:|$)")
_DOWNLOADS = (".pdf", ".zip", ".gz", ".exe", ".dmg", ".iso", ".doc", ".docx", ".xls", ".xlsx", ".mp3", ".mp4")
_AFTER_THE_HEAD = "it stands outside the page's head, which ends early at any text or image"
_HOST = re.compile(r"(?:https?:)?//")
_resolve_cached = lru_cache(maxsize=5000)(resolve)


@dataclass(frozen=True)
class ParseOptions:
    scope: Scope
    robots_token: str
    follow_nofollow: bool = False
    ignore_content: tuple[str, ...] = ()


class PageLinks(NamedTuple):
    """Distinct paths on the site, in page order."""

    followed: dict[str, str]  # each with its link's text
    only_relative: list[str]  # those of `followed` that are only ever written relative to the page's folder
    nofollow: list[str]
    in_main: Sequence[str] = ()  # those of `followed` in the main part, if the page's URL has a query or a date
    cards: Mapping[str, int] = {}  # those of `followed` that are entries of a list, each with its card
    is_list: bool = False  # such links outweigh the page's own text


class ParsedPage(NamedTuple):
    facts: Facts
    links: PageLinks
    spellings: list[tuple[str, str]]  # paths that it writes with other escapes, each with how
    canonical: str | None  # if it is another URL
    alternates: list[tuple[str, str]]  # hreflang and URL
    images: list[str]  # as `Scope.to_reference` gives them
    header_refresh: str | None
    meta_refresh: str | None
    refreshes_at_once: bool  # Google takes that for a permanent redirect, and a delay for a temporary one
    script_redirect: str | None  # of a page that is nothing but that
    dates: StatedDates
    passages: Passages
    fingerprint: int
    digest: int | None  # of the whole page; None for a document
    blocks: Blocks
    likeness: int | None


class _Base(NamedTuple):
    """What a page's references are resolved against."""

    url: str
    encoding: str

    def resolve(self, reference: str) -> str | None:
        return resolve(reference, self.url, self.encoding)


@dataclass
class _RobotsTags:
    noindex: str | None = None  # the tag or header that says so
    nofollow: bool = False
    unavailable_after: str | None = None  # if that is still to come


class _Canonical(NamedTuple):
    written: str
    url: str | None


def parse_page(url: str, headers: Headers, html: Html | None, options: ParseOptions, now: float) -> ParsedPage:
    """Without `html`, it is a document, of which only the headers are read."""
    markup = read_markup(html.utf8, options.ignore_content) if html else Markup()
    base = _base_of(url, html, markup)
    url = normalised(url)
    robots = _robots(markup, headers, options.robots_token, now)
    canonicals = list(_canonicals(markup, base, headers, url))
    canonical, bad_canonical = _choose_canonical(canonicals, options.scope, url)
    links = _links(markup, base, url, options, page_is_nofollow=robots.nofollow)
    target = split(url)[1]
    title = (markup.title or "").encode()
    passages = passages_of("" if markup.is_title_ignored else markup.title or "", markup.main.marked, markup.language)
    shown_title = b"" if markup.is_title_ignored else without_relative_times(title, markup.language)
    reading = blocks.reading_of(shown_title, markup.main, _texts_of_dead_ends(markup, options.scope))
    page_blocks = blocks.blocks_of(reading)
    links = links._replace(cards=_cards(markup, base, options.scope, links.followed), is_list=passages.is_list)
    if has_query_or_date(target):
        claims = blocks.claims_of(reading, passages, unpack_ids(page_blocks.hashes), Echo(target, links.followed), now)
        page_blocks = page_blocks._replace(claims=claims)
        in_main = options.scope.paths_of(map(bytes.decode, markup.main.references), *base)
        links = links._replace(in_main=[path for path in in_main if path in links.followed])
    has_links = bool(markup.links or markup.nofollow_links)
    is_blank = blocks.has_nothing_to_compare(markup.main, has_scripts=bool(markup.scripts), has_links=has_links)
    own_urls = OwnUrls(url, canonical)
    facts = Facts(
        title=markup.title,
        noindex=robots.noindex,
        unavailable_after=robots.unavailable_after,
        bad_canonical=_AFTER_THE_HEAD if markup.in_body.canonicals and not canonicals else bad_canonical,
        canonical_origin=None if bad_canonical else _other_origin(canonicals, url),
        bad_hreflang=_fault_of_alternates(markup, headers, url),
        script_only=bool(markup.scripts) and not has_links,
        says_not_found=blocks.says_not_found(title, markup.main, target),
        gist=blocks.gist(markup.main, target),
        language=language_tag(markup.language),
        videos=videos_of(markup, partial(_media_reference, base=base, url=url, scope=options.scope)),
        article=article_of(markup, own_urls, now),
    )
    return ParsedPage(
        facts=facts,
        links=links,
        spellings=list(_spellings(markup, base, options.scope)),
        canonical=canonical,
        alternates=_alternates(markup, base, headers, url),
        images=_images(markup.images, base, options.scope),
        header_refresh=refresh_url(headers, url),
        meta_refresh=_meta_refresh(markup, base),
        refreshes_at_once=is_instant(markup.refresh or markup.noscript_refresh or "".join(headers.getlist("refresh"))),
        script_redirect=_script_redirect(markup, base),
        dates=stated_dates(markup, headers, own_urls, now),
        passages=passages,
        fingerprint=blocks.fingerprint(markup.main),
        digest=checksum(html.utf8) if html else None,
        blocks=page_blocks,
        likeness=None if is_blank else blocks.likeness(reading, page_blocks, target),
    )


def _base_of(url: str, html: Html | None, markup: Markup) -> _Base:
    if html is None:
        return _Base(url, "utf-8")
    reference = html.base or markup.base
    declared = resolve(reference, url, html.query_encoding, keep_escapes=True) if reference else None
    return _Base(declared or url, html.query_encoding)


def _meta_refresh(markup: Markup, base: _Base) -> str | None:
    """Where a meta refresh leads. One inside <noscript> counts if a script sends all other browsers to the same URL."""
    reference = refresh_target(markup.refresh or markup.noscript_refresh or "")
    url = base.resolve(reference) if reference else None
    if url is None or markup.refresh:
        return url
    by_script = (base.resolve(target) for script in markup.scripts for target in script_targets(script))
    return url if url in by_script else None


def _script_redirect(markup: Markup, base: _Base) -> str | None:
    """Such a page has at most a link to the same place, and its script has one string."""
    if len(markup.links) > 1 or len(markup.scripts) != 1:
        return None
    targets = script_targets(markup.scripts[0])
    return base.resolve(targets[0]) if len(targets) == 1 and _NOT_PATH_RELATIVE.match(targets[0]) else None


def _spellings(markup: Markup, base: _Base, scope: Scope) -> Iterator[tuple[str, str]]:
    relations = markup.relations
    references = [*markup.links, *relations.canonicals, *(reference for _, reference in relations.alternates)]
    if not has_unusual_escape(base.url):
        references = list(filter(has_unusual_escape, references))
    for path, reference in scope.paths_of(references, *base).items():
        if spelling := scope.spelling_of(reference, *base):
            yield path, spelling


def _robots(markup: Markup, headers: Headers, token: str, now: float) -> _RobotsTags:
    sources = [(f"X-Robots-Tag: {value}", value) for value in headers.getlist("x-robots-tag")]
    for name, content in markup.metas:
        if is_for_us(name, token):
            sources.append((f'<meta name="{name}" content="{content}">', content))
    tags = _RobotsTags()
    for source, value in sources:
        directives = robots_directives(value, token)
        expiry = unavailable_after(value, token)
        if Directive.NOINDEX in directives or has_passed(expiry, now):
            tags.noindex = tags.noindex or source[:200]
        elif expiry:
            tags.unavailable_after = min(expiry, tags.unavailable_after or expiry)
        if Directive.NOFOLLOW in directives:
            tags.nofollow = True
    return tags


def _links(markup: Markup, base: _Base, url: str, options: ParseOptions, *, page_is_nofollow: bool) -> PageLinks:
    followed = markup.links
    nofollow = markup.nofollow_links
    if options.follow_nofollow:
        followed = followed | nofollow
        nofollow = {}
    elif page_is_nofollow:
        nofollow = followed | nofollow
        followed = {}
    paths = options.scope.paths_of(followed, *base)
    texts = {path: followed[reference] for path, reference in paths.items()}
    only_relative = _only_relative(followed, paths, base, options.scope) if normalised(base.url) == url else []
    return PageLinks(texts, only_relative, list(options.scope.paths_of(nofollow, *base)) if nofollow else [])


def _cards(markup: Markup, base: _Base, scope: Scope, followed: Collection[str]) -> dict[str, int]:
    cards = cards_in(markup.main)
    return {path: cards[reference] for path, reference in scope.paths_of(cards, *base).items() if path in followed}


def _texts_of_dead_ends(markup: Markup, scope: Scope) -> Iterator[bytes]:
    """Of the links to other sites and to downloads."""
    for links in (markup.links, markup.nofollow_links):
        for reference in filter(_HOST.match, links):
            if _is_another_site(reference.split("/", 3)[2], scope):
                yield links[reference].encode()
        yield from (text.encode() for reference, text in links.items() if reference.endswith(_DOWNLOADS))


@lru_cache(maxsize=5000)
def _is_another_site(host: str, scope: Scope) -> bool:
    return not scope.paths_of([f"//{host}/"], scope.site + "/")


def _only_relative(references: Collection[str], paths: Iterable[str], base: _Base, scope: Scope) -> list[str]:
    rooted = [reference for reference in references if reference[:1] == "/" or _NOT_PATH_RELATIVE.match(reference)]
    if len(rooted) == len(references):
        return []
    rooted_paths = scope.paths_of(rooted, *base)
    return [path for path in paths if path not in rooted_paths]


def _canonicals(markup: Markup, base: _Base, headers: Headers, url: str) -> Iterator[_Canonical]:
    for reference in markup.relations.canonicals:
        yield _Canonical(reference, base.resolve(reference))
    for link in header_links(headers, url):
        if "canonical" in link.relations and is_plain_canonical(link.parameters):
            yield _Canonical(link.reference, link.url)


def _choose_canonical(declared: list[_Canonical], scope: Scope, url: str) -> tuple[str | None, str | None]:
    """The other URL that a page names as canonical, and what is wrong with its declarations."""
    targets: dict[str, str] = {}  # by path if on the site, so that two forms of one URL are no conflict
    problem = None
    for written, target in declared:
        if target:
            targets[scope.path_of(target) or target] = target
        elif problem is None:
            problem = f"it is not an http(s) URL: {written[:200]}"
    if len(targets) > 1:
        first, second, *_ = targets
        return None, f"it conflicts with another: {first[:200]} and {second[:200]}"
    others = [target for target in targets.values() if not scope.are_same(target, url)]
    return next(iter(others), None), problem


def _other_origin(canonicals: Iterable[_Canonical], url: str) -> str | None:
    """It may be a twin's, and so the same URL to the crawl."""
    origin = next((origin_of(named.url) for named in canonicals if named.url), None)
    return None if origin == origin_of(url) else origin


def _alternates(markup: Markup, base: _Base, headers: Headers, url: str) -> list[tuple[str, str]]:
    declared = [(tag, base.resolve(reference)) for tag, reference in markup.relations.alternates]
    declared += [(link.parameters["hreflang"], link.url) for link in _alternates_in(headers, url)]
    return [(tag.strip()[:40], target) for tag, target in declared if target]


def _alternates_in(headers: Headers, url: str) -> list[HeaderLink]:
    links = header_links(headers, url)
    return [link for link in links if "alternate" in link.relations and link.parameters.get("hreflang")]


def _fault_of_alternates(markup: Markup, headers: Headers, url: str) -> str | None:
    if set(markup.in_body.alternates) - set(markup.relations.alternates):
        return _AFTER_THE_HEAD
    references = [reference for _, reference in markup.relations.alternates]
    references += [link.reference for link in _alternates_in(headers, url)]
    relative = next((reference for reference in references if not has_scheme(reference)), None)
    return None if relative is None else f"its URL is relative: {relative[:200]}"


def _media_reference(written: str, base: _Base, url: str, scope: Scope) -> str | None:
    found = base.resolve(written)
    if found is None or len(found) > MAX_LENGTH or scope.are_same(found, url):
        return None
    return scope.to_reference(found)


def _images(sources: Iterable[str], base: _Base, scope: Scope) -> list[str]:
    found: dict[str, None] = {}
    for source in dict.fromkeys(sources):
        if source.startswith(("/", "http://", "https://")) and len(source) < 200:
            url = _resolve_cached(source, origin_of(base.url), base.encoding)  # the same on every page
        else:
            url = base.resolve(source)
        if url and len(url) <= MAX_LENGTH:
            found[scope.to_reference(url)] = None
        if len(found) == MAX_IMAGES:
            break
    return list(found)
