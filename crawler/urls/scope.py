"""Which URLs belong to a crawl: its start URLs, its site and its patterns. The site's URLs are known by their path."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from crawler.errors import UsageError
from crawler.urls.hosts import are_twins, may_lead_to
from crawler.urls.normalise import folder_of, has_unusual_escape, is_url, origin_of, resolve, split
from crawler.urls.parameters import VolatileId, path_part, strip_parameters, without_ids

# A path that resolving would not change.
_is_plain_path = re.compile(r"(?:/[A-Za-z0-9_~-][A-Za-z0-9._~-]*+)*/?").fullmatch
# A reference that is more than a query, or a scheme and a query, and so does not depend on the page's own name.
_names_a_path = re.compile(r"(?!https?:\s*(?:\?|#|$))[\w/.]", re.I).match
_MAX_CACHED = 500  # characters of a reference

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:/|(mailto|tel|data|javascript):", re.I)
_FILE_EXTENSION = re.compile(r"\.[a-z]{3,5}$", re.I)
_FILE_PATH = re.compile(r"\.|/(?!/)")
_LIST_PATH = re.compile(r"(?!localhost/)([\w-]+/.*|[^/]*)\.(xml|gz|txt|csv|tsv|jsonl?|xlsx?|ods)", re.I)


class Scope(NamedTuple):
    """A tuple, as it is hashed for every link that a cache resolves."""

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
        is_on_site = are_twins(origin, self.site)
        path = self._path_under_public_url(origin, target) or (target if is_on_site else None)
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
        if not are_twins(origin, public_origin) or not f"{path_part(target)}/".startswith(folder):
            return None
        return "/" + target.removeprefix(folder[:-1]).removeprefix("/")

    def are_same(self, url: str, other: str) -> bool:
        """Whether two resolved URLs are one page to the crawl."""
        return (self.path_of(url) or url) == (self.path_of(other) or other)

    def to_reference(self, url: str) -> str:
        """The URL without the site's origin, if it has that, so that it can be published under another root."""
        return url.removeprefix(self.site) if url.startswith(self.site + "/") else url

    def publish_reference(self, reference: str) -> str:
        return reference if is_url(reference) else self.published_root + reference

    def paths_of(self, references: Iterable[str], base: str, encoding: str = "utf-8") -> dict[str, str]:
        """The path that each of a page's references leads to, for those that lead to the site.

        This runs for every link of every page, so the commonest forms are not resolved in full.
        """
        origin, target = split(base)
        folder = folder_of(target)
        is_on_site = origin == self.site
        site_root = self.site + "/"
        found: dict[str, str | None] = {}
        for reference in references:
            path = _joined(folder, reference) if reference and reference[0] != "/" else reference
            if is_on_site and path and _is_plain_path(path):
                found[reference] = path
            elif reference.startswith(site_root) and _is_plain_path(reference, len(self.site)):
                found[reference] = reference.removeprefix(self.site)
            elif len(reference) > _MAX_CACHED or not _names_a_path(reference):
                found[reference] = _path(self, reference, base, encoding)
            else:  # it leads to the same URL from every page of the folder, or even of the origin
                shared = "/" if reference.startswith(("/", "http://", "https://")) else folder
                found[reference] = _cached_path(self, reference, origin + shared, encoding)
        return {reference: path for reference, path in found.items() if path}


def _joined(folder: str, reference: str) -> str:
    """Where a relative reference leads from a folder, provided that the result is a plain path."""
    *steps_up, rest = reference.split("../")
    if any(steps_up):
        return reference
    return f"{folder.rsplit('/', len(steps_up) + 1)[0]}/{rest}"


def _path(scope: Scope, reference: str, base: str, encoding: str) -> str | None:
    url = resolve(reference, base, encoding)
    return scope.path_of(url) if url else None


_cached_path = lru_cache(maxsize=20_000)(_path)


class UrlPatterns:
    def __init__(self, include: Iterable[str], exclude: Iterable[str]) -> None:
        self._include = [re.compile(pattern) for pattern in include]
        self._exclude = [re.compile(pattern) for pattern in exclude]

    def excluded_by(self, url: str) -> str | None:
        """The first --exclude pattern that matches."""
        return next((pattern.pattern for pattern in self._exclude if pattern.search(url)), None)

    def is_excluded(self, url: str) -> bool:
        return self.excluded_by(url) is not None

    def allow(self, url: str) -> bool:
        return self.is_included(url) and not self.is_excluded(url)

    def is_included(self, url: str) -> bool:
        """Every URL is, if there is no --include."""
        return not self._include or any(pattern.search(url) for pattern in self._include)


def has_scheme(text: str) -> bool:
    return bool(_SCHEME.match(text.strip()))


def names_a_file(text: str) -> bool:
    """For an argument that may be a URL without its scheme. A mistyped file name must not be asked for as a host."""
    if has_scheme(text):
        return False
    return bool(_FILE_PATH.match(text) or _LIST_PATH.fullmatch(text)) or os.path.isfile(text)  # noqa: PTH113


def start_url(text: str) -> str:
    """The URL that `text` stands for; https if it names no scheme. It keeps its escapes. Raises UsageError."""
    text = text.strip()
    url = resolve(text if has_scheme(text) else f"https://{text}", keep_escapes=True)
    if url and not _FILE_PATH.match(text):
        return url
    if "@" in text:
        raise UsageError(f"'...@{text.rpartition('@')[2]}' is not an http(s) URL. If it holds a password, use --auth.")
    raise UsageError(f"{text!r} is not an http(s) URL. Give one such as https://example.com/.")


def check_one_site(start_urls: Sequence[str]) -> None:
    first, *others = (origin_of(start_url(text)) for text in start_urls)
    for other in others:
        if not may_lead_to(first, other):
            raise UsageError(
                f"{first} and {other} are different sites. Crawl each with a --db and --output of its own."
            )


def root_folder(path: str, final_path: str) -> str:
    """The folder for --no-parent: /docs/ for /docs if it leads there, and the new folder for one that moved."""
    for folder in (path + "/", folder_of(path)):
        if final_path.startswith(folder):
            return folder
    return path if path == final_path + "/" else folder_of(final_path)


def folder_probably_meant(path: str, root_folders: Sequence[str]) -> str | None:
    """/docs/ for /docs, if --no-parent took that for a page of the folder above. A file's name is not in doubt."""
    name = path_part(path).rpartition("/")[2]
    folder = f"{folder_of(path)}{name}/"
    if not name or _FILE_EXTENSION.search(name) or folder in root_folders or folder_of(path) not in root_folders:
        return None
    return folder
