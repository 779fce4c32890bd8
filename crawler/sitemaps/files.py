"""Files that appear whole or not at all."""

import filecmp
import os
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from crawler.errors import UsageError
from crawler.sitemaps.draft_folder import DraftFolder, remove_abandoned

_MAX_NAME_BYTES = 220  # leaves room for what a draft's name adds


def check_writable(path: Path) -> None:
    """Raises UsageError now rather than after hours of work. Leaves nothing behind."""
    try:
        folder = next(parent for parent in _target_of(path).parents if parent.exists())
        if len(os.fsencode(path.name)) > _MAX_NAME_BYTES:
            raise UsageError(f"Cannot write {path}: its name is too long.")
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Choose another path with --output.") from None


class Drafts:
    """An output's files, each written beside the one it replaces, to be renamed once all of them are whole."""

    def __init__(self, output: Path) -> None:
        self._output = output
        self._folders: dict[Path, DraftFolder] = {}
        self._drafts: dict[Path, Path] = {}  # by target

    @contextmanager
    def create(self, path: Path) -> Iterator[BinaryIO]:
        target = _target_of(path)
        if target in self._drafts:
            raise UsageError(f"Cannot write {path}: it and another of the sitemap's files both lead to {target}.")
        try:
            file = self._folder_of(target).create()
        except PermissionError as error:
            raise UsageError(f"Cannot write {path}: {error.strerror}. Make {target.parent} writable.") from None
        with file:
            self._drafts[target] = Path(file.name)
            yield file
            file.flush()
            os.fsync(file.fileno())

    def publish(self) -> int:
        """Renames the drafts in order, and returns how many differed from what was there."""
        changed = 0
        last = next(reversed(self._drafts))
        for target, draft in self._drafts.items():
            if target == last:
                self._sync_folders()  # the parts must outlast a power cut if the index does
            if not _has_same_bytes(target, draft):
                self._set_permissions(draft, target)
                draft.replace(target)
                changed += 1
        self._sync_folders()
        return changed

    def close(self) -> None:
        for folder in self._folders.values():
            folder.close()

    def _folder_of(self, target: Path) -> DraftFolder:
        folder = target.parent
        if folder not in self._folders:
            folder.mkdir(parents=True, exist_ok=True)
            remove_abandoned(folder, self._output.name)
            self._folders[folder] = DraftFolder(folder, self._output.name)
        return self._folders[folder]

    def _set_permissions(self, draft: Path, target: Path) -> None:
        """A new part takes the output's, so that whoever could read the sitemap can read all of it."""
        if sys.platform == "win32":  # where a file takes its folder's
            return
        old = _stat(target) or _stat(self._output)
        descriptor = os.open(draft, os.O_RDONLY | os.O_NOFOLLOW)
        try:
            if old:
                _copy_permissions(old, descriptor)
            else:
                _set_mode(descriptor, self._folders[target.parent].default_mode)
        finally:
            os.close(descriptor)

    def _sync_folders(self) -> None:
        for folder in self._folders:
            with suppress(OSError):  # not every system can
                descriptor = os.open(folder, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)


def _target_of(path: Path) -> Path:
    """The file to replace, at the end of any symbolic links. It need not exist."""
    found = _stat(path)
    if found and stat.S_ISDIR(found.st_mode):
        raise UsageError(f"Cannot write {path}: it is a folder. Name a file.")
    if found and not stat.S_ISREG(found.st_mode):
        raise UsageError(f"Cannot write {path}: it is no ordinary file. Name a file.")
    return path.resolve()


def _stat(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except FileNotFoundError:
        return None


def _copy_permissions(old: os.stat_result, descriptor: int) -> None:
    with suppress(OSError):  # allowed to the group's members
        os.chown(descriptor, -1, old.st_gid)
    _set_mode(descriptor, stat.S_IMODE(old.st_mode))
    with suppress(OSError):  # allowed to root
        os.chown(descriptor, old.st_uid, -1)


def _set_mode(descriptor: int, mode: int) -> None:
    with suppress(OSError):  # not every file system has modes
        os.chmod(descriptor, mode)


def _has_same_bytes(path: Path, draft: Path) -> bool:
    filecmp.clear_cache()
    try:
        return filecmp.cmp(draft, path, shallow=False)
    except (FileNotFoundError, PermissionError):
        return False


@contextmanager
def drafting(output: Path) -> Iterator[Drafts]:
    if output.is_symlink():  # a killed run's parts lie beside the link, where this run may write nothing
        remove_abandoned(output.parent, output.name)
    with closing(Drafts(output)) as drafts:
        yield drafts


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """One file, written aside."""
    check_writable(path)
    with drafting(path) as drafts:
        with drafts.create(path) as file:
            yield file
        drafts.publish()
