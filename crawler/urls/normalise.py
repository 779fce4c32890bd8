"""Normalising URLs: each is resolved as a browser does it, then made legal RFC 3986."""

import codecs
import re
import string
from urllib.parse import quote, unquote

import ada_url

# Of a URL in a sitemap.
MIN_LENGTH = 12
MAX_LENGTH = 2047

_PARTS = re.compile(r"(https?://)(?:[^/]*@)?([A-Za-z0-9._~!$&'()*+,;=:\[\]-]+)(/[^#]*)")
_ESCAPE_OR_ILLEGAL = re.compile(r"%[0-9A-Fa-f]{2}|[^A-Za-z0-9._~!$&'()*+,;=:@/?-]")
_ILLEGAL = re.compile(r"%(?![0-9A-Fa-f]{2})|[^%A-Za-z0-9._~!$&'()*+,;=:@/?-]")
# One that normalising changes: it has a small letter, or stands for an unreserved character.
has_unusual_escape = re.compile(r"%(?:[a-f][0-9A-Fa-f]|[0-9A-F][a-f]|2[DE]|3\d|[46][1-9A-F]|[57][0-9A]|5F|7E)").search
_UNRESERVED = frozenset(string.ascii_letters + string.digits + "-._~")
_CREDENTIALS = re.compile(r"^(?P<before>\s*(?:[A-Za-z][\w+.-]*:/+)?)(?P<credentials>[^/?#]*)@")
_INDEX_FILES = ("/index.html", "/index.htm", "/index.php")


def _as_character_reference(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return "".join(f"%26%23{ord(char)}%3B" for char in error.object[error.start : error.end]), error.end


codecs.register_error("url-query", _as_character_reference)


def resolve(
    reference: str, base: str | None = None, encoding: str = "utf-8", *, keep_escapes: bool = False
) -> str | None:
    """The absolute URL, without fragment or user info; None unless it is a valid http(s) URL.

    `encoding` is that of the page: browsers use it for the query, and UTF-8 for the rest. With `keep_escapes`, the
    URL is legal but not normalised, for a server that tells `%d7` from `%D7`.
    """
    try:
        if encoding != "utf-8" and not reference.isascii():
            path, mark, query = reference.partition("#")[0].partition("?")
            reference = path + mark + escape_bytes(query.encode(encoding, "url-query"))
        href = ada_url.join_url(base, reference) if base else ada_url.normalize_url(reference)
    except ValueError:
        return None
    parts = _PARTS.match(href)
    if not parts:
        return None
    target = _ILLEGAL.sub(_normalise_escape, parts[3]) if keep_escapes else normalise_escapes(parts[3])
    path, _, query = target.partition("?")
    return f"{parts[1]}{parts[2]}{path}?{query}" if query else f"{parts[1]}{parts[2]}{path}"


def normalised(url: str) -> str:
    """Normalises a URL that was resolved with its escapes kept."""
    origin, target = split(url)
    return origin + normalise_escapes(target) if has_unusual_escape(target) else url


def normalise_escapes(target: str) -> str:
    """Illegal characters escaped and unreserved ones not. A reserved character and its escape stay different."""
    return _ESCAPE_OR_ILLEGAL.sub(_normalise_escape, target)


def _normalise_escape(match: re.Match[str]) -> str:
    found = match[0]
    if len(found) == 1:
        return quote(found, safe="")
    char = chr(int(found[1:], 16))
    return char if char in _UNRESERVED else found.upper()


def escape_bytes(raw: bytes) -> str:
    """ASCII as it is, and every other byte as an escape."""
    return quote(raw, safe=bytes(range(128)))


def split(url: str) -> tuple[str, str]:
    """The origin of a resolved URL, and its path with any query."""
    slash = url.index("/", 8)
    return url[:slash], url[slash:]


def origin_of(url: str) -> str:
    return split(url)[0]


def folder_of(target: str) -> str:
    path = target.partition("?")[0]
    return path[: path.rindex("/") + 1]


def is_index_file(target: str) -> bool:
    return target.endswith(_INDEX_FILES) and "?" not in target


def is_url(source: str) -> bool:
    """Whether something that may be a file's path is a URL."""
    return source.lower().startswith(("http://", "https://"))


def without_credentials(text: str) -> str:
    """The text, made safe to store or print."""
    return _CREDENTIALS.sub(r"\g<before>", text)


def credentials_of(url: str) -> str | None:
    """`user:password`, if the URL has them."""
    found = _CREDENTIALS.match(url)
    if not found:
        return None
    user, _, password = found["credentials"].partition(":")
    return f"{unquote(user)}:{unquote(password)}"
