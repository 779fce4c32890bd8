"""From a 200 answer to the facts and links that decide its listing."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from crawler.content import blocks
from crawler.content.cards import cards_in
from crawler.content.echoes import Echo
from crawler.content.passages import Passages, passages_of
from crawler.content.relative_times import without_relative_times
from crawler.media_types import Html
from crawler.parse import directives, media
from crawler.parse.headers import Headers, with_escapes
from crawler.parse.json_ld import JsonLd
from crawler.parse.markup import Base, Markup, language_tag
from crawler.parse.relations import Relations
from crawler.parse.stated_dates import StatedDates, stated_dates
from crawler.urls.normalise import has_unusual_escape, normalised, resolve, split
from crawler.urls.scope import Scope
from crawler.urls.shapes import has_query_or_date
from storage.packing import checksum, unpack_ids
from storage.records import Blocks, Facts

# Raise this when the same answer would give other facts. Pages stored by an older parser are then fetched in full.
PARSER_VERSION = 9

# A reference that is not relative to the page's folder.
_is_rooted = re.compile(r"\s*(?:[/\\?]|[A-Za-z][A-Za-z0-9+.-]*:|$)").match
_DOWNLOADS = (".pdf", ".zip", ".gz", ".exe", ".dmg", ".iso", ".doc", ".docx", ".xls", ".xlsx", ".mp3", ".mp4")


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


def parse_page(url: str, headers: Headers, html: Html | None, options: ParseOptions, now: float) -> ParsedPage:
    """Without `html`, it is a document, of which only the headers are read."""
    markup = Markup(html.utf8 if html else b"", options.ignore_content)
    base = _base_of(url, html, markup, options.scope) if html else Base(url, options.scope)
    url = normalised(url)
    target = split(url)[1]
    main = markup.main
    robots = directives.robots_tags(markup, headers, options.robots_token, now)
    relations = Relations(markup, headers, base, url)
    json_ld = JsonLd(markup.json_ld, url, relations.canonical)
    passages = passages_of(markup.shown_title, main.marked, markup.language)
    references = [*markup.links, *relations.references]
    paths = options.scope.paths_of([*references, *markup.nofollow_links], base.url, base.encoding)
    links = _links(markup, paths, options, page_is_nofollow=robots.nofollow)._replace(is_list=passages.is_list)
    if normalised(base.url) != url:  # with a <base>, no link is relative to the page's folder
        links = links._replace(only_relative=[])
    title = without_relative_times(markup.shown_title.encode(), markup.language)
    reading = blocks.reading_of(title, main, _texts_of_dead_ends(markup, paths))
    page_blocks = blocks.blocks_of(reading)
    if has_query_or_date(target):
        claims = blocks.claims_of(reading, passages, unpack_ids(page_blocks.hashes), Echo(target, links.followed), now)
        page_blocks = page_blocks._replace(claims=claims)
        in_main = dict.fromkeys(paths.get(reference.decode(), "") for reference in main.references)
        links = links._replace(in_main=[path for path in in_main if path in links.followed])
    has_links = bool(markup.links or markup.nofollow_links)
    is_blank = blocks.has_nothing_to_compare(main, has_scripts=bool(markup.scripts), has_links=has_links)
    refresh_header = headers.get("refresh") or ""
    facts = Facts(
        title=markup.title,
        noindex=robots.noindex,
        unavailable_after=robots.unavailable_after,
        bad_canonical=relations.bad_canonical,
        canonical_origin=relations.canonical_origin,
        bad_hreflang=relations.bad_hreflang,
        script_only=bool(markup.scripts) and not has_links,
        says_not_found=blocks.says_not_found(markup.title or "", main, target),
        gist=blocks.gist(main, target),
        language=language_tag(markup.language),
        videos=media.videos_of(markup, json_ld, base, url),
        article=media.article_of(markup, json_ld, now),
    )
    return ParsedPage(
        facts=facts,
        links=links,
        spellings=_spellings(references, paths, base),
        canonical=relations.canonical,
        alternates=relations.alternates,
        images=media.images_of(markup, base),
        header_refresh=directives.refresh_url(with_escapes(refresh_header), Base(url, options.scope)),
        meta_refresh=directives.meta_refresh(markup, base),
        refreshes_at_once=directives.is_instant(markup.refresh or markup.noscript_refresh or refresh_header),
        script_redirect=_script_redirect(markup, base),
        dates=stated_dates(markup, headers, json_ld, now),
        passages=passages,
        fingerprint=checksum(main.text) if main.text else blocks.NO_TEXT,
        digest=checksum(html.utf8) if html else None,
        blocks=page_blocks,
        likeness=None if is_blank else blocks.likeness(reading, page_blocks, target),
    )


def _base_of(url: str, html: Html, markup: Markup, scope: Scope) -> Base:
    reference = html.base or markup.base
    declared = resolve(reference, url, html.query_encoding, keep_escapes=True) if reference else None
    return Base(declared or url, scope, html.query_encoding)


def _links(markup: Markup, paths: dict[str, str], options: ParseOptions, *, page_is_nofollow: bool) -> PageLinks:
    followed = markup.links
    nofollow = markup.nofollow_links
    if options.follow_nofollow:
        followed, nofollow = followed | nofollow, {}
    elif page_is_nofollow:
        followed, nofollow = {}, followed | nofollow
    texts = {paths[reference]: text for reference, text in followed.items() if reference in paths}
    rooted = {paths.get(reference) for reference in followed if reference[:1] == "/" or _is_rooted(reference)}
    cards = cards_in(markup.main)
    return PageLinks(
        followed=texts,
        only_relative=[path for path in texts if path not in rooted],
        nofollow=list(dict.fromkeys(paths[reference] for reference in nofollow if reference in paths)),
        cards={paths[reference]: card for reference, card in cards.items() if paths.get(reference) in texts},
    )


def _texts_of_dead_ends(markup: Markup, paths: dict[str, str]) -> Iterator[bytes]:
    """The texts of the links to other sites and to downloads."""
    for reference, text in [*markup.links.items(), *markup.nofollow_links.items()]:
        is_elsewhere = reference not in paths and reference.startswith(("//", "http://", "https://"))
        if is_elsewhere or reference.endswith(_DOWNLOADS):
            yield text.encode()


def _spellings(references: list[str], paths: dict[str, str], base: Base) -> list[tuple[str, str]]:
    if not has_unusual_escape(base.url):
        references = list(filter(has_unusual_escape, references))
    by_path = {paths[reference]: reference for reference in references if reference in paths}
    spellings = {path: base.scope.spelling_of(by_path[path], base.url, base.encoding) for path in by_path}
    return [(path, spelling) for path, spelling in spellings.items() if spelling]


def _script_redirect(markup: Markup, base: Base) -> str | None:
    """A page that only redirects has at most a link to the same place, and one script with one string."""
    if len(markup.links) > 1 or len(markup.scripts) != 1:
        return None
    targets = directives.script_targets(markup.scripts[0])
    return base.resolve(targets[0]) if len(targets) == 1 and _is_rooted(targets[0]) else None
