"""--keep-state: the copy of a state file that is kept in a bucket between runs."""

from contextlib import closing
from pathlib import Path

from crawler.config.options import Options
from crawler.errors import CrawlFailed
from crawler.events import Observer
from crawler.publish.bucket import Bucket
from storage.database import Database, copy_of, replacing
from storage.errors import StateError

_CONTENT_TYPE = "application/vnd.sqlite3"


def kept_url(options: Options) -> str | None:
    """In a folder, the stored state has the state file's name."""
    if options.keep_state and options.keep_state.endswith("/"):
        return options.keep_state + options.state_path.name
    return options.keep_state


class KeptState:
    """A note beside the state file names the stored version that it comes from, so an old file replaces no newer."""

    def __init__(self, url: str, path: Path, observer: Observer) -> None:
        self._url = url
        self._path = path
        self._note = Path(f"{path}.kept")
        self._observer = observer

    def check_writable(self) -> None:
        with closing(Bucket(self._url)) as bucket:
            bucket.check_writable()

    def fetch(self) -> None:
        """Unless the file on disk is as new. Raises CrawlFailed or StateError."""
        try:
            with closing(Bucket(self._url)) as bucket:
                version = bucket.version_of(bucket.name)
                if version is None or (self._path.exists() and version == self._known_version()):
                    return
                if self._path.exists() and self._known_version() is None:
                    raise CrawlFailed(
                        f"Both {self._path} and {self._url} exist, and neither is known to come from the other. "
                        "Remove the one that you do not want."
                    )
                self._observer.finalizing("Fetching the state", 0, 1)
                with replacing(self._path, self._url) as download:
                    bucket.download(bucket.name, download)
                self._remember(version)
        except OSError as error:
            raise CrawlFailed(f"Cannot fetch the state from {self._url}: {error.strerror}.") from None

    def store(self, db: Database) -> None:
        """The caller holds the state file's lock. Raises CrawlFailed."""
        self._observer.finalizing("Storing the state", 0, 1)
        try:
            with closing(Bucket(self._url)) as bucket, copy_of(db, self._path) as copy:
                known = self._known_version()
                self._remember(known or "")  # in case of a kill between the upload and its note
                if bucket.version_of(bucket.name) not in (None, known):
                    self._observer.warn(
                        f"Another run stored {self._url} meanwhile, and its checks are lost. Let no two runs overlap."
                    )
                bucket.upload(copy, bucket.name, _CONTENT_TYPE)
                self._remember(bucket.version_of(bucket.name) or "")
        except (OSError, StateError) as error:
            cause = error.strerror if isinstance(error, OSError) else str(error).rstrip(".")
            raise CrawlFailed(
                f"Cannot store the state at {self._url}: {cause}. This run's work is only in {self._path}."
            ) from None

    def _known_version(self) -> str | None:
        url, _, version = self._note.read_text("utf-8").rpartition(" ") if self._note.exists() else ("", "", "")
        return version if url == self._url else None

    def _remember(self, version: str) -> None:
        self._note.write_text(f"{self._url} {version}", "utf-8")


def kept_state(options: Options, observer: Observer) -> KeptState | None:
    url = kept_url(options)
    return KeptState(url, options.state_path, observer) if url else None
