"""Completes the paths in an entry, for `build --base-url`."""

import re
from typing import Any

from crawler.errors import UsageError
from crawler.sitemaps.entry import WholeGroup
from crawler.urls.normalise import is_url, resolve, without_credentials

# Not a bare word, which may be a title or a total; nor example.com/a, which lacks only its scheme.
_PATH = re.compile(r"\.{0,2}/ | (?!https?/)[\w-]+/ | [\w-]+\.(html?|php|aspx?)$", re.X)
_FIELDS_WITH_URLS = {"url", "loc", "images", "videos", "thumbnail_loc", "content_loc", "player_loc"}


def check_base_url(given: str) -> str:
    """Returns it as a folder."""
    url = resolve(given) if is_url(given) else None
    if url is None or "?" in url:
        raise UsageError(f"--base-url is {without_credentials(given)!r}, not an address such as https://example.com.")
    return url.removesuffix("/") + "/"


def completed(value: Any, base_url: str | None) -> Any:
    """An unchecked entry, or a part of one, with a URL for each path. Raises ValueError if that needs a `base_url`."""
    if isinstance(value, dict):
        return {field: _completed_field(field, member, base_url) for field, member in value.items()}
    if isinstance(value, list):
        return [completed(member, base_url) for member in value]
    if not isinstance(value, str) or not _PATH.match(value):
        return value
    if base_url is None:
        shown = without_credentials(value)[:200]
        raise ValueError(f"{shown!r} is not an absolute URL, but a path. Name the site with --base-url URL")
    return resolve(value, base_url) or value


def _completed_field(field: str, value: Any, base_url: str | None) -> Any:
    if field == "alternate" and isinstance(value, dict):
        alternates = {tag: completed(alternate, base_url) for tag, alternate in value.items()}
        return WholeGroup(alternates) if isinstance(value, WholeGroup) else alternates
    return completed(value, base_url) if field in _FIELDS_WITH_URLS else value
