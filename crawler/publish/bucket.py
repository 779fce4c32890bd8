"""Files in a bucket, by their URLs. Whatever the store refuses is an OSError.

They are reached through fsspec, and the cloud's own library finds the credentials.
"""

import errno
import hashlib
import itertools
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, BinaryIO

from crawler.errors import UsageError, require_extra
from crawler.publish.files import locked
from crawler.text import one_line

_PACKAGES = {"s3": "s3fs", "gs": "gcsfs", "az": "adlfs"}  # by scheme
_CONTENT_TYPES = {".gz": "application/gzip", ".txt": "text/plain; charset=utf-8"}
_SECRETS_OF_A_URL = re.compile(r"[^/\s]*:[^/\s]*@|(?<=://)[^/\s]*@|\?[^\s\"']*")


class Bucket:
    """Does what `Folder` does, for an output in a bucket. Drafts and downloads lie in the folder `scratch`."""

    def __init__(self, url: str, scratch: Path) -> None:
        self._folder, _, self.name = url.rpartition("/")
        self.drafts: dict[str, Path] = {}
        self._free_paths = (scratch / str(number) for number in itertools.count())
        self._downloads: dict[str, Path] = {}

    def place_of(self, name: str) -> str:
        return f"{self._folder}/{name}"

    def on_disk(self, name: str) -> Path:
        if name not in self._downloads:
            path = next(self._free_paths)
            with suppress(FileNotFoundError):
                download(self.place_of(name), path)
            self._downloads[name] = path
        return self._downloads[name]

    def check_writable(self) -> None:
        check_writable(self.place_of(self.name))

    def uninterrupted(self) -> AbstractContextManager[None]:
        """An upload may hang, so a signal ends it. The order of the files keeps the sitemap whole."""
        return nullcontext()

    def draft(self, name: str) -> BinaryIO:
        self.drafts[name] = next(self._free_paths)
        return self.drafts[name].open("wb")

    def put(self, names: Collection[str]) -> None:
        for name in names:
            content_type = _CONTENT_TYPES.get(Path(name).suffix.lower(), "application/xml")
            upload(self.drafts[name], self.place_of(name), content_type)
            self._downloads[name] = self.drafts[name]

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError), _store_of(self._folder) as store:
            store.rm_file(self.place_of(name))


@contextmanager
def held_bucket(url: str) -> Iterator[Bucket]:
    """Waits until no other run on this machine uses the output. Any other scratch folder is then a killed run's."""
    user = 0 if sys.platform == "win32" else os.getuid()  # a lock that a kill has left is closed to other users
    digest = hashlib.sha256(f"{user} {url}".encode()).hexdigest()
    stem = Path(tempfile.gettempdir(), f"sitemap-crawl-{digest[:32]}")
    with locked(stem):
        for abandoned in stem.parent.glob(f"{stem.name}-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=f"{stem.name}-") as scratch:
            yield Bucket(url, Path(scratch))


def check_writable(url: str) -> None:
    try:
        with _store_of(url) as store:
            store.pipe_file(f"{url}.probe", b"\n")
            store.rm_file(f"{url}.probe")
        version_of(url)
    except OSError as error:
        raise UsageError(
            f"Cannot write {url}: {error.strerror}. "
            "Check the bucket's name, and that the credentials may list, read, write and delete there."
        ) from None


def version_of(url: str) -> str | None:
    """A text that changes whenever the file does. None if there is no such file."""
    with suppress(FileNotFoundError), _store_of(url) as store:
        details = store.info(url)
        if details["type"] == "directory":
            raise IsADirectoryError(errno.EISDIR, "it is a folder")
        return str(details.get("ETag") or details["etag"])
    return None


def download(url: str, path: Path) -> None:
    options = {"max_concurrency": 1} if _scheme_of(url) == "s3" else {}  # or s3fs holds 500 MB of a big file at once
    with _store_of(url) as store:
        store.get_file(url, str(path), **options)


def upload(path: Path, url: str, content_type: str) -> None:
    """A store replaces a file only once all of it has come."""
    options: dict[str, dict[str, object]] = {
        "s3": {"ContentType": content_type, "chunksize": 16 << 20, "max_concurrency": 4},  # to bound its memory
        "gs": {"content_type": content_type},
        "az": {"content_settings": {"content_type": content_type}},
    }
    with _store_of(url) as store:
        store.put_file(str(path), url, **options[_scheme_of(url)])


def _scheme_of(url: str) -> str:
    return url.partition(":")[0]


@contextmanager
def _store_of(url: str) -> Iterator[Any]:
    require_extra("bucket", _PACKAGES[_scheme_of(url)], needed_by=url)
    import fsspec  # an optional extra

    try:
        yield fsspec.filesystem(_scheme_of(url), use_listings_cache=False)
    except MemoryError:
        raise
    except Exception as error:  # each cloud's library has its own kinds
        number = errno.ENOENT if isinstance(error, FileNotFoundError) else errno.EIO
        raise OSError(number, describe(error)) from None


def describe(error: Exception) -> str:
    """A library may quote a signed URL, whose query is a credential."""
    text = getattr(error, "strerror", None) or str(error)
    return (one_line(_SECRETS_OF_A_URL.sub("", text), 300) or type(error).__name__).rstrip(".")
