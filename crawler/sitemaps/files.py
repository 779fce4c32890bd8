"""Files that appear whole or not at all."""

import filecmp
import glob
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from crawler.errors import UsageError

_MAX_NAME_BYTES = 220  # leaves room for what a draft's name adds


def check_writable(path: Path) -> None:
    """Raises UsageError now rather than after hours of work. Leaves nothing behind."""
    try:
        if path.is_dir():
            raise UsageError(f"Cannot write {path}: it is a folder. Name a file.")
        if path.exists() and not path.is_file():
            raise UsageError(f"Cannot write {path}: it is no ordinary file. Name a file.")
        folder = next(parent for parent in path.resolve().parents if parent.exists())
        if len(os.fsencode(path.name)) > _MAX_NAME_BYTES:
            raise UsageError(f"Cannot write {path}: its name is too long.")
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Choose another path with --output.") from None


class Drafts:
    """Files written aside in one folder, to be renamed into place once all of them are whole."""

    def __init__(self, path: Path) -> None:
        self._folder = path.parent
        self._prefix = f".{path.name}."
        self._drafts: list[Path] = []

    @contextmanager
    def create(self) -> Iterator[BinaryIO]:
        if not self._drafts:
            self._folder.mkdir(parents=True, exist_ok=True)
        draft = self._folder / f"{self._prefix}{os.getpid()}-{len(self._drafts)}.draft"
        self._drafts.append(draft)
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())

    def publish(self, paths: list[Path]) -> int:
        """Renames the drafts to `paths`, in order, and returns how many differed from what was there."""
        changed = 0
        for draft, path in zip(self._drafts, paths, strict=True):
            if path == paths[-1]:
                self._sync_folder()  # the parts must outlast a power cut if the index does
            if not _has_same_bytes(path, draft):
                draft.replace(path.resolve())
                changed += 1
        self._sync_folder()
        return changed

    def discard(self) -> None:
        """Removes these drafts, and any that a killed run left."""
        for draft in self._folder.glob(f"{glob.escape(self._prefix)}[0-9]*-[0-9]*.draft"):
            with suppress(OSError):
                draft.unlink()

    def _sync_folder(self) -> None:
        with suppress(OSError):  # not every system can
            folder = os.open(self._folder, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)


def _has_same_bytes(path: Path, draft: Path) -> bool:
    filecmp.clear_cache()
    return path.is_file() and filecmp.cmp(draft, path, shallow=False)


@contextmanager
def drafting(path: Path) -> Iterator[Drafts]:
    drafts = Drafts(path)
    drafts.discard()
    try:
        yield drafts
    finally:
        drafts.discard()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """One file, written aside."""
    check_writable(path)
    with drafting(path) as drafts:
        with drafts.create() as file:
            yield file
        drafts.publish([path])
