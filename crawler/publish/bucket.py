"""A folder of a bucket, through fsspec. The cloud's own library finds the credentials."""

import errno
import hashlib
import itertools
import re
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from crawler.errors import UsageError, require_extra
from crawler.publish.destination import Destination
from crawler.publish.files import locked
from crawler.text import one_line

# By itself, s3fs holds 500 MB of a big file at once.
_S3_UPLOAD = {"chunksize": 16 << 20, "max_concurrency": 4}
_S3_DOWNLOAD = {"max_concurrency": 1}
_CONTENT_TYPES = {".gz": "application/gzip", ".txt": "text/plain; charset=utf-8"}
_SECRETS_OF_A_URL = re.compile(r"[^/\s]*:[^/\s]*@|(?<=://)[^/\s]*@|\?[^\s\"']*")


class _Cloud(NamedTuple):
    package: str
    upload_options: Callable[[str], dict[str, Any]]  # for a content type
    download_options: dict[str, Any]


_CLOUDS = {
    "s3": _Cloud("s3fs", lambda kind: {"ContentType": kind, **_S3_UPLOAD}, _S3_DOWNLOAD),
    "gs": _Cloud("gcsfs", lambda kind: {"content_type": kind}, {}),
    "az": _Cloud("adlfs", lambda kind: {"content_settings": {"content_type": kind}}, {}),
}


def check_extra(url: str) -> None:
    require_extra("bucket", _cloud_of(url).package, needed_by=url)


def _cloud_of(url: str) -> _Cloud:
    return _CLOUDS[url.partition(":")[0]]


class Bucket(Destination):
    """Drafts and downloads lie in a temporary folder. Whatever the store refuses is an OSError."""

    def __init__(self, url: str) -> None:
        check_extra(url)
        self._folder, _, name = url.rpartition("/")
        super().__init__(name)
        self._temporary = tempfile.TemporaryDirectory(prefix="sitemap-crawl-")
        self._free_paths = (Path(self._temporary.name, str(number)) for number in itertools.count())
        self._downloads: dict[str, Path] = {}

    def place_of(self, name: str) -> str:
        return f"{self._folder}/{name}"

    def check_writable(self) -> None:
        probe = f"{self.name}.probe"
        try:
            with self.draft(probe) as file:
                file.write(b"\n")
            self.put([probe])
            self.remove(probe)
            self.version_of(self.name)
        except OSError as error:
            raise UsageError(
                f"Cannot write {self.place_of(self.name)}: {error.strerror}. "
                "Check the bucket's name, and that the credentials may list, read, write and delete there."
            ) from None

    def locked(self) -> AbstractContextManager[None]:
        """Each user has a lock of their own, as one that a kill has left could not be opened by another."""
        user = Path(self._temporary.name).stat().st_uid
        digest = hashlib.sha256(f"{user} {self.place_of(self.name)}".encode()).hexdigest()
        return locked(Path(tempfile.gettempdir(), f"sitemap-crawl-{digest[:32]}"))

    def uninterrupted(self) -> AbstractContextManager[None]:
        """An upload may hang, so a signal ends it. The order of the files keeps the sitemap whole."""
        return nullcontext()

    def on_disk(self, name: str) -> Path:
        if name not in self._downloads:
            path = next(self._free_paths)
            with suppress(FileNotFoundError):
                self.download(name, path)
            self._downloads[name] = path
        return self._downloads[name]

    def draft(self, name: str) -> BinaryIO:
        self.drafts[name] = next(self._free_paths)
        return self.drafts[name].open("wb")

    def put(self, names: Collection[str]) -> None:
        for name in names:
            self.upload(self.drafts[name], name, _CONTENT_TYPES.get(Path(name).suffix.lower(), "application/xml"))
            self._downloads[name] = self.drafts[name]

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError), self._connected() as store:
            store.rm_file(self.place_of(name))
        self._downloads.pop(name, None)

    def close(self) -> None:
        self._temporary.cleanup()

    def version_of(self, name: str) -> str | None:
        """A text that changes whenever the file does. None if there is no such file."""
        with suppress(FileNotFoundError), self._connected() as store:
            details = store.info(self.place_of(name))
            if details["type"] == "directory":
                raise IsADirectoryError(errno.EISDIR, "it is a folder")
            return str(details.get("ETag") or details["etag"])
        return None

    def download(self, name: str, path: Path) -> None:
        with self._connected() as store:
            store.get_file(self.place_of(name), str(path), **_cloud_of(self._folder).download_options)

    def upload(self, path: Path, name: str, content_type: str) -> None:
        """A store replaces a file only once all of it has come."""
        with self._connected() as store:
            store.put_file(str(path), self.place_of(name), **_cloud_of(self._folder).upload_options(content_type))

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        import fsspec  # an optional extra

        try:
            yield fsspec.filesystem(self._folder.partition(":")[0], use_listings_cache=False)
        except MemoryError:
            raise
        except Exception as error:  # each cloud's library has its own kinds
            number = errno.ENOENT if isinstance(error, FileNotFoundError) else errno.EIO
            raise OSError(number, describe(error)) from None


def describe(error: Exception) -> str:
    """A library may quote a signed URL, whose query is a credential."""
    text = getattr(error, "strerror", None) or str(error)
    return (one_line(_SECRETS_OF_A_URL.sub("", text), 300) or type(error).__name__).rstrip(".")
