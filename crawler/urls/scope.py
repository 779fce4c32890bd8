"""Which URLs belong to the crawled site. Those that do are known by their path and query alone."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from crawler.urls.normalise import are_twins, folder_of, has_unusual_escape, is_url, resolve, split, strip_parameters
from crawler.urls.parameters import VolatileId, path_part, without_ids

# A root-relative link that resolving would not change.
_is_plain_path = re.compile(r"(?:/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)*/?").fullmatch


@dataclass(frozen=True)
class Scope:
    site: str  # an origin
    public_url: str | None = None  # without a final slash
    strip_params: frozenset[str] = frozenset()
    drop_query: bool = False
    keep: tuple[str, ...] = ()
    volatile_ids: tuple[VolatileId, ...] = ()

    @property
    def published_root(self) -> str:
        return self.public_url or self.site

    def path_of(self, url: str) -> str | None:
        """The site's path for a resolved URL; None if the URL is elsewhere."""
        origin, target = split(url)
        path = self._path_under_public_url(origin, target)
        if path is None and are_twins(origin, self.site):
            path = target
        if path is None:
            return None
        return self.without_ids(strip_parameters(path, self.strip_params, self.drop_query))

    def spelling_of(self, reference: str, base: str | None = None, encoding: str = "utf-8") -> str | None:
        """The path that a reference leads to with its escapes as they are written, unless that is how we write them."""
        if not has_unusual_escape(f"{reference} {base}"):
            return None
        url = resolve(reference, base, encoding, keep_escapes=True)
        path = self.path_of(url) if url else None
        return path if path and has_unusual_escape(path) else None

    def without_ids(self, path: str) -> str:
        if "?" not in path and "/(" not in path:
            return path
        return path if self.is_kept(path) else without_ids(path, self.volatile_ids)

    def is_kept(self, path: str) -> bool:
        """Whether --keep exempts it from junk detection."""
        return any(re.search(pattern, self.site + path) for pattern in self.keep)

    def _path_under_public_url(self, origin: str, target: str) -> str | None:
        if not self.public_url or origin == self.site:
            return None
        public_origin, folder = split(self.public_url + "/")
        prefix = folder.removesuffix("/")
        if not are_twins(origin, public_origin):
            return None
        if target.startswith(folder):
            return target.removeprefix(prefix)
        if path_part(target) == prefix:
            return "/" + target.removeprefix(prefix)
        return None

    def are_same(self, url: str, other: str) -> bool:
        """Whether two resolved URLs are one page to the crawl."""
        return (self.path_of(url) or url) == (self.path_of(other) or other)

    def to_reference(self, url: str) -> str:
        """Without the site's origin, if it has that, so that it can be published under another root."""
        return url.removeprefix(self.site) if url.startswith(self.site + "/") else url

    def publish_reference(self, reference: str) -> str:
        return reference if is_url(reference) else self.published_root + reference

    def paths_of(self, references: Iterable[str], base: str, encoding: str = "utf-8") -> dict[str, str]:
        """The distinct paths that a page's links lead to on the site, in page order, each with one of its references.

        This runs for every link of every page, so the commonest forms are not resolved in full.
        """
        origin, target = split(base)
        folder = origin + folder_of(target)
        is_on_site = origin == self.site
        site_root = self.site + "/"
        found: dict[str | None, str] = {}
        for reference in references:
            if is_on_site and reference and _is_plain_path(reference):
                found[reference] = reference
            elif reference.startswith(site_root) and _is_plain_path(reference, len(self.site)):
                found[reference.removeprefix(self.site)] = reference
            elif _resolves_alike_in_a_folder(reference):
                found[_cached_path(self, reference, folder, encoding)] = reference
            else:
                found[_path(self, reference, base, encoding)] = reference
        return {path: reference for path, reference in found.items() if path}


def _resolves_alike_in_a_folder(reference: str) -> bool:
    """Whether it leads to the same URL from every page of a folder, and is short enough to cache."""
    names_a_path = reference[:1].isalnum() or reference.startswith(("/", "."))
    is_scheme_and_query = reference.endswith(":") or reference.lower().startswith(("http:?", "https:?"))
    return names_a_path and not is_scheme_and_query and len(reference) < 200


def _path(scope: Scope, reference: str, base: str, encoding: str) -> str | None:
    url = resolve(reference, base, encoding)
    return scope.path_of(url) if url else None


_cached_path = lru_cache(maxsize=20_000)(_path)
