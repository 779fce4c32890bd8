"""Which URLs belong to the crawled site. Those that do are known by their path and query alone."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from crawler.urls.normalise import are_twins, folder_of, resolve, split, strip_parameters

# A root-relative link that resolving would not change.
_PLAIN_PATH = re.compile(r"(?:/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)*/?").fullmatch


@dataclass(frozen=True)
class Scope:
    site: str  # an origin
    public_url: str | None = None  # without a final slash
    strip_params: frozenset[str] = frozenset()
    drop_query: bool = False

    @property
    def published_root(self) -> str:
        return self.public_url or self.site

    def path_of(self, url: str) -> str | None:
        """The site's path for a resolved URL; None if the URL is elsewhere."""
        origin, target = split(url)
        if self.public_url and origin != self.site:
            public_origin, prefix = split(self.public_url + "/")
            if are_twins(origin, public_origin):
                if target.partition("?")[0] == prefix[:-1]:
                    target = target.replace(prefix[:-1], prefix, 1)
                if target.startswith(prefix):
                    return strip_parameters(target[len(prefix) - 1 :], self.strip_params, self.drop_query)
        if are_twins(origin, self.site):
            return strip_parameters(target, self.strip_params, self.drop_query)
        return None

    def place(self, url: str) -> str:
        """The path of a URL on the site, and any other URL whole."""
        return self.path_of(url) or url

    def paths_of(self, references: Iterable[str], base: str, encoding: str = "utf-8") -> list[str]:
        """The distinct paths that a page's links lead to on the site, in page order."""
        site = self.site
        origin, target = split(base)
        folder, home = origin + folder_of(target), origin == site
        found: dict[str | None, None] = {}
        for reference in references:
            if reference.startswith(site + "/"):
                if _PLAIN_PATH(reference, len(site)):
                    found[reference[len(site) :]] = None
                    continue
            elif home and reference and _PLAIN_PATH(reference):
                found[reference] = None
                continue
            # Links that name a file resolve alike from every page of a folder, which lets the cache serve them.
            by_folder = reference[:1].isalnum() or reference.startswith(("/", "."))
            shared = by_folder and not reference.lower().startswith(("http:?", "https:?")) and reference[-1] != ":"
            locate = _cached_path if shared and len(reference) < 200 else _path
            found[locate(self, reference, folder if shared else base, encoding)] = None
        return [path for path in found if path]


def _path(scope: Scope, reference: str, base: str, encoding: str) -> str | None:
    url = resolve(reference, base, encoding)
    return scope.path_of(url) if url else None


_cached_path = lru_cache(maxsize=20_000)(_path)
