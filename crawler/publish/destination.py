"""Where an output's files are served from. `Folder` and `Bucket` are the two kinds."""

import filecmp
from abc import ABC, abstractmethod
from collections.abc import Collection
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import BinaryIO


class Destination(ABC):
    """Files go by their names beside the output. Each is drafted whole, and then put in place in one step."""

    def __init__(self, name: str) -> None:
        self.name = name  # of the output
        self.drafts: dict[str, Path] = {}

    @abstractmethod
    def place_of(self, name: str) -> Path | str:
        """The file's path or URL, as the user knows it."""

    @abstractmethod
    def check_writable(self) -> None:
        """Raises UsageError now rather than after hours of work. Leaves nothing behind."""

    @abstractmethod
    def locked(self) -> AbstractContextManager[None]:
        """Waits until no other run on this machine writes the output."""

    @abstractmethod
    def uninterrupted(self) -> AbstractContextManager[None]:
        """Makes signals wait, if putting the files in place is sure to be quick."""

    @abstractmethod
    def on_disk(self, name: str) -> Path:
        """A path at which to read the file that is served. It does not exist if none is."""

    @abstractmethod
    def draft(self, name: str) -> AbstractContextManager[BinaryIO]:
        """It takes the place of any earlier draft of that name."""

    @abstractmethod
    def put(self, names: Collection[str]) -> None:
        """Serves these drafts. They outlast a crash if any later ones do."""

    @abstractmethod
    def remove(self, name: str) -> None:
        """The file need not exist."""

    def would_change(self, name: str) -> bool:
        served = self.on_disk(name)
        filecmp.clear_cache()
        try:
            return not filecmp.cmp(self.drafts[name], served, shallow=False)
        except (FileNotFoundError, PermissionError):
            return True

    def close(self) -> None:
        for draft in self.drafts.values():
            with suppress(OSError):
                draft.unlink()
