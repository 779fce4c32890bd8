"""A page's canonical and its hreflang alternates, from <link> elements and the Link header."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from crawler.parse.headers import Headers, header_links, with_escapes
from crawler.parse.markup import Base, Markup, has_relation
from crawler.urls.normalise import origin_of, resolve
from crawler.urls.scope import has_scheme

_AFTER_THE_HEAD = "it stands outside the page's head, which ends early at any text or image"


class _Link(NamedTuple):
    reference: str
    hreflang: str
    url: str | None


class Relations:
    """What the page at the normalised `url` declares, and what is wrong with that."""

    def __init__(self, markup: Markup, headers: Headers, base: Base, url: str) -> None:
        canonicals, has_late_canonical = _declared(_is_canonical, markup, headers, base, url)
        alternates, has_late_alternate = _declared(_is_alternate, markup, headers, base, url)
        self.references = [link.reference for link in canonicals + alternates]
        self.canonical, self.bad_canonical = _choose_canonical(canonicals, base, url)
        # A canonical on a twin is the same URL to the crawl, but tells which twin the site prefers.
        origin = next((origin_of(link.url) for link in canonicals if link.url), None)
        self.canonical_origin = None if self.bad_canonical or origin == origin_of(url) else origin
        if has_late_canonical and not canonicals:
            self.bad_canonical = _AFTER_THE_HEAD
        self.alternates = [(link.hreflang.strip()[:40], link.url) for link in alternates if link.url]
        relative = [link.reference for link in alternates if not has_scheme(link.reference)]
        self.bad_hreflang = f"its URL is relative: {relative[0][:200]}" if relative else None
        if has_late_alternate:
            self.bad_hreflang = _AFTER_THE_HEAD


def _declared(
    is_wanted: Callable[[Mapping[str, str]], bool], markup: Markup, headers: Headers, base: Base, url: str
) -> tuple[list[_Link], bool]:
    """The links of one kind that count, and whether the body has others, which do not."""
    in_head = [_link(tag, base.resolve(tag["href"])) for tag in filter(is_wanted, markup.head_links)]
    in_body = [_link(tag, base.resolve(tag["href"])) for tag in filter(is_wanted, markup.body_links)]
    tags = in_body if markup.is_next_js and not in_head else in_head  # Next.js's scripts move them to the head
    in_header = filter(is_wanted, header_links(headers))
    links = tags + [_link(link, resolve(with_escapes(link["href"]), url)) for link in in_header]
    return links, not set(in_body) <= set(tags)


def _link(attributes: Mapping[str, str], url: str | None) -> _Link:
    return _Link(attributes["href"], attributes.get("hreflang", ""), url)


def _is_canonical(link: Mapping[str, str]) -> bool:
    """Google ignores a canonical that names another medium, language or type of the page."""
    return has_relation(link, "canonical") and not any(map(link.get, ("media", "hreflang", "lang", "type")))


def _is_alternate(link: Mapping[str, str]) -> bool:
    return has_relation(link, "alternate") and bool(link.get("hreflang"))


def _choose_canonical(declared: list[_Link], base: Base, url: str) -> tuple[str | None, str | None]:
    """The other URL that a page names as canonical, and what is wrong with its declarations."""
    # By path if on the site, so that two forms of one URL are no conflict.
    targets = {base.scope.path_of(link.url) or link.url: link.url for link in declared if link.url}
    if len(targets) > 1:
        first, second, *_ = targets
        return None, f"it conflicts with another: {first[:200]} and {second[:200]}"
    other = next((target for target in targets.values() if not base.scope.are_same(target, url)), None)
    invalid = [link.reference for link in declared if not link.url]
    return other, f"it is not an http(s) URL: {invalid[0][:200]}" if invalid else None
