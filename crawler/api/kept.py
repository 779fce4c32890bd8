"""--keep-state: the copy of a state file that is kept in a bucket between runs."""

import json
from contextlib import suppress
from pathlib import Path

from crawler.config.options import Options
from crawler.errors import CrawlFailed
from crawler.events import Observer
from crawler.publish import bucket
from crawler.publish.files import locked
from storage import copies, runs
from storage.database import Database, reading
from storage.errors import StateError

_CONTENT_TYPE = "application/vnd.sqlite3"


def kept_url(options: Options) -> str | None:
    """In a folder, the stored state has the state file's name."""
    if options.keep_state and options.keep_state.endswith("/"):
        return options.keep_state + options.state_path.name
    return options.keep_state


class KeptState:
    """The runs on record tell which of two states comes from the other. A note on disk only saves the download."""

    def __init__(self, url: str, path: Path, observer: Observer) -> None:
        self.url = url
        self._path = path
        self._note = Path(f"{path}.kept")
        self._observer = observer
        self._version: str | None = None  # of the stored state, when this run began

    def fetch(self) -> None:
        """Unless the file on disk is as new. Raises CrawlFailed or StateError."""
        try:
            self._version = bucket.version_of(self.url)
            if self._version is None or self._has_all_that_is_stored():
                return
            self._observer.finalizing("Fetching the state", 0, 1)
            with locked(self._note), copies.spare_file(self._path) as download:
                bucket.download(self.url, download)
                self._adopt(download)
        except OSError as error:
            raise CrawlFailed(f"Cannot fetch the state from {self.url}: {error.strerror}.") from None

    def _adopt(self, download: Path) -> None:
        copies.check_whole(download, self.url)
        stored = self._history_of(download)
        own = self._history_of(self._path)
        if own and set(own).isdisjoint(stored):
            raise CrawlFailed(
                f"Both {self._path} and {self.url} exist, and they have no run in common. "
                "Remove the one that you do not want."
            )
        is_ahead = bool(own) and stored[-1] in own[:-1]
        if not is_ahead:
            copies.put_in_place(download, self._path)
            if own and own[-1] not in stored:
                self._observer.warn(f"{self.url} has replaced {self._path}, whose last run was never stored.")
        self._write_note(stored)

    def store(self, db: Database) -> None:
        """The caller holds the state file's lock. Raises CrawlFailed."""
        self._observer.finalizing("Storing the state", 0, 1)
        try:
            with locked(self._note), copies.copy_of(db, self._path) as copy:
                if bucket.version_of(self.url) not in (None, self._version):
                    self._observer.warn(
                        f"Another run stored {self.url} meanwhile, and its checks are lost. Let no two runs overlap."
                    )
                bucket.upload(copy, self.url, _CONTENT_TYPE)
                self._version = bucket.version_of(self.url)
                self._write_note(runs.history(db))
        except (OSError, StateError) as error:
            cause = error.strerror if isinstance(error, OSError) else str(error).rstrip(".")
            raise CrawlFailed(
                f"Cannot store the state at {self.url}: {cause}. This run's work is only in {self._path}."
            ) from None

    def _history_of(self, path: Path) -> list[str]:
        if not path.exists() or not path.stat().st_size:
            return []
        with reading(path, self._observer.upgrading) as db:
            return runs.history(db)

    def _has_all_that_is_stored(self) -> bool:
        with suppress(OSError, ValueError):
            url, version, last_run = json.loads(self._note.read_bytes())
            return (url, version) == (self.url, self._version) and last_run in self._history_of(self._path)
        return False

    def _write_note(self, history: list[str]) -> None:
        with suppress(OSError):
            self._note.write_text(json.dumps([self.url, self._version, *history[-1:]]))


def kept_state(options: Options, observer: Observer) -> KeptState | None:
    url = kept_url(options)
    return KeptState(url, options.state_path, observer) if url else None
