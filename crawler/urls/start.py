"""Start URLs as people type them."""

import re
from collections.abc import Sequence

from crawler.errors import UsageError
from crawler.urls.normalise import folder_of, may_lead_to, origin_of, resolve

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:/|(mailto|tel|data|javascript):", re.I)
_FILE_EXTENSION = re.compile(r"\.[a-z]{3,5}$", re.I)
_FILE_PATH = re.compile(r"\.|/(?!/)")


def has_scheme(text: str) -> bool:
    return bool(_SCHEME.match(text.strip()))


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
    name = path.partition("?")[0].rpartition("/")[2]
    folder = f"{folder_of(path)}{name}/"
    if not name or _FILE_EXTENSION.search(name) or folder in root_folders or folder_of(path) not in root_folders:
        return None
    return folder
