"""Files on disk that appear whole or not at all."""

import filecmp
import os
import re
import secrets
import signal
import stat
import sys
import tempfile
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, BinaryIO

from filelock import FileLock

from crawler.errors import UsageError

_MAX_NAME_BYTES = 220  # leaves room for what a draft's name adds
_ENDING_SIGNALS = [number for number in signal.Signals if number.name in ("SIGHUP", "SIGINT", "SIGTERM")]
_ACL = "system.posix_acl_access"


def holds_another_kind(path: Path, is_of_the_kind: Callable[[IO[bytes]], bool]) -> bool:
    """Whether to replace `path` would destroy a file of someone else's. One that cannot be read may be that."""
    try:
        with path.open("rb") as file:
            return bool(file.peek(1)) and not is_of_the_kind(file)
    except FileNotFoundError:
        return False
    except OSError as error:
        raise UsageError(f"Cannot read {path}, to see whether it may be replaced: {error.strerror}.") from None


def would_change(draft: Path, served: Path) -> bool:
    filecmp.clear_cache()
    try:
        return not filecmp.cmp(draft, served, shallow=False)
    except (FileNotFoundError, PermissionError):
        return True


@contextmanager
def locked(output: Path) -> Iterator[None]:
    """Waits until no other run writes this output. The system releases the lock however a process ends."""
    target = _target_of(output)
    target.parent.mkdir(parents=True, exist_ok=True)
    lock_path = target.with_name(f".{target.name}.lock")
    with FileLock(lock_path):
        try:
            yield
        finally:
            with suppress(OSError):
                lock_path.unlink()  # a run that waits for it notices, and locks a new one


class Folder:
    """Files go by their names beside the output. Each is drafted whole beside the file it replaces, and renamed."""

    def __init__(self, output: Path) -> None:
        self.name = output.name
        self.drafts: dict[str, Path] = {}
        self._output = output
        self._names: dict[Path, str] = {}  # by target

    def place_of(self, name: str) -> Path:
        """The file's path or URL, as the user knows it."""
        return self._output.parent / name

    def on_disk(self, name: str) -> Path:
        """A path at which to read the file that is served. It does not exist if none is."""
        return self.place_of(name)

    def check_writable(self) -> None:
        """Raises UsageError. Leaves nothing behind."""
        path = self._output
        try:
            folder = next(parent for parent in _target_of(path).parents if parent.exists())
            if len(os.fsencode(path.name)) > _MAX_NAME_BYTES:
                raise UsageError(f"Cannot write {path}: its name is too long.")
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise UsageError(f"Cannot write {path}: {error.strerror}. Choose another path with --output.") from None

    @contextmanager
    def uninterrupted(self) -> Iterator[None]:
        """Makes signals wait. A mask would not do, as the main thread runs a handler whichever thread gets one."""
        came: list[int] = []
        handlers = {}
        if threading.current_thread() is threading.main_thread():
            for number in _ENDING_SIGNALS:
                if signal.getsignal(number) is not None:  # or it could not be put back
                    handlers[number] = signal.signal(number, lambda number, _: came.append(number))
        try:
            yield
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
            for pending in came:
                signal.raise_signal(pending)

    @contextmanager
    def draft(self, name: str) -> Iterator[BinaryIO]:
        """It takes the place of any earlier draft of that name. Only its owner can read it until it is whole."""
        path = self.place_of(name)
        target = _target_of(path)
        if self._names.setdefault(target, name) != name:
            raise UsageError(f"Cannot write {path}: it and another of the sitemap's files both lead to {target}.")
        draft = self.drafts[name] = self._path_for_a_draft(target)
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            file = open(draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o600))  # noqa: SIM115
        except PermissionError as error:
            raise UsageError(f"Cannot write {path}: {error.strerror}. Make {target.parent} writable.") from None
        with file:
            yield file
            file.flush()
            _copy_permissions(self._model_for(target), file.fileno())
            os.fsync(file.fileno())

    def put(self, names: Collection[str]) -> None:
        """Serves these drafts. They outlast a crash if any later ones do."""
        for name in names:
            self.drafts[name].replace(self.place_of(name).resolve())
        for folder in {self.drafts[name].parent for name in names}:
            with suppress(OSError):  # not every system can sync a folder
                descriptor = os.open(folder, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    def remove(self, name: str) -> None:
        self.place_of(name).unlink(missing_ok=True)

    def _path_for_a_draft(self, target: Path) -> Path:
        return target.with_name(f".{self.name}.{os.getpid()}-{secrets.token_hex(8)}.draft")

    def _model_for(self, target: Path) -> Path:
        """A new part takes the output's permissions, so that whoever could read the sitemap can read all of it."""
        for path in (target, self._output):
            if path.exists():
                return path
        blank = self._path_for_a_draft(target)
        blank.touch(exist_ok=False)  # with those of the umask, or of a default ACL
        return blank

    def remove_drafts(self) -> None:
        for folder in {self._output.parent, *(target.parent for target in self._names)}:
            for draft in folder.glob(".*.draft"):
                if re.fullmatch(rf"\.{re.escape(self.name)}\.[0-9a-f]+-\w+\.draft", draft.name):
                    with suppress(OSError):
                        draft.unlink()


def _copy_permissions(model: Path, descriptor: int) -> None:
    if sys.platform == "win32":  # where a file takes its folder's
        return
    wanted = model.stat()
    with suppress(OSError):  # allowed to the group's members
        os.chown(descriptor, -1, wanted.st_gid)
    if sys.platform == "linux":
        with suppress(OSError):  # the folder may have given the draft an ACL that the model lacks
            os.removexattr(descriptor, _ACL)
        with suppress(OSError):
            os.setxattr(descriptor, _ACL, os.getxattr(model, _ACL))
    with suppress(OSError):  # not every file system has modes
        os.fchmod(descriptor, stat.S_IMODE(wanted.st_mode))
    with suppress(OSError):  # allowed to root
        os.chown(descriptor, wanted.st_uid, -1)


def _target_of(path: Path) -> Path:
    """The file to replace, at the end of any symbolic links. It need not exist."""
    with suppress(FileNotFoundError):
        mode = path.stat().st_mode
        if not stat.S_ISREG(mode):
            kind = "a folder" if stat.S_ISDIR(mode) else "no ordinary file"
            raise UsageError(f"Cannot write {path}: it is {kind}. Name a file.")
    return path.resolve()


@contextmanager
def held_folder(output: Path) -> Iterator[Folder]:
    """Under the lock, the output's drafts are this run's or a killed run's, so all of them may be removed."""
    folder = Folder(output)
    with locked(output):
        folder.remove_drafts()
        try:
            yield folder
        finally:
            folder.remove_drafts()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Writes one file as a draft, and then renames it."""
    with held_folder(path) as folder:
        with folder.draft(path.name) as file:
            yield file
        if would_change(folder.drafts[path.name], path):
            folder.put([path.name])
