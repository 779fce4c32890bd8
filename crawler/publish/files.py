"""Files on disk that appear whole or not at all."""

import glob
import itertools
import os
import re
import secrets
import signal
import stat
import sys
import tempfile
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO, BinaryIO

from filelock import FileLock

from crawler.errors import UsageError
from crawler.publish.destination import Destination

_MAX_NAME_BYTES = 220  # leaves room for what a draft's name adds
_ENDING_SIGNALS = [number for number in signal.Signals if number.name in ("SIGHUP", "SIGINT", "SIGTERM")]


def holds_another_kind(path: Path, is_of_the_kind: Callable[[IO[bytes]], bool]) -> bool:
    """Whether to replace `path` would destroy a file of someone else's. One that cannot be read may be that."""
    try:
        with path.open("rb") as file:
            return bool(file.peek(1)) and not is_of_the_kind(file)
    except FileNotFoundError:
        return False
    except OSError as error:
        raise UsageError(f"Cannot read {path}, to see whether it may be replaced: {error.strerror}.") from None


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


class Folder(Destination):
    """Each draft lies beside the file that it replaces, and is renamed."""

    def __init__(self, output: Path) -> None:
        super().__init__(output.name)
        self._output = output
        self._run = secrets.token_hex(8)
        self._numbers = itertools.count()
        self._default_modes: dict[Path, int] = {}  # by folder
        self._names: dict[Path, str] = {}  # by target

    def place_of(self, name: str) -> Path:
        return self._output.parent / name

    def check_writable(self) -> None:
        path = self._output
        try:
            folder = next(parent for parent in _target_of(path).parents if parent.exists())
            if len(os.fsencode(path.name)) > _MAX_NAME_BYTES:
                raise UsageError(f"Cannot write {path}: its name is too long.")
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise UsageError(f"Cannot write {path}: {error.strerror}. Choose another path with --output.") from None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Under the lock, any other drafts of the output are those of a run that was killed."""
        with locked(self._output):
            self._remove_abandoned(self._output.parent)  # beside a link, this run may write nothing
            yield

    @contextmanager
    def uninterrupted(self) -> Iterator[None]:
        """A mask would not do, as the main thread runs a handler whichever thread gets the signal."""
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

    def on_disk(self, name: str) -> Path:
        return self.place_of(name)

    @contextmanager
    def draft(self, name: str) -> Iterator[BinaryIO]:
        """Only its owner can read a draft."""
        path = self.place_of(name)
        target = _target_of(path)
        if self._names.setdefault(target, name) != name:
            raise UsageError(f"Cannot write {path}: it and another of the sitemap's files both lead to {target}.")
        if name in self.drafts:
            self.drafts[name].unlink(missing_ok=True)
        draft = self.drafts[name] = target.with_name(f".{self.name}.{self._run}-{next(self._numbers)}.draft")
        try:
            self._prepare_folder(draft)
            file = open(draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o600))  # noqa: SIM115
        except PermissionError as error:
            raise UsageError(f"Cannot write {path}: {error.strerror}. Make {target.parent} writable.") from None
        with file:
            yield file
            file.flush()
            os.fsync(file.fileno())

    def put(self, names: Collection[str]) -> None:
        for name in names:
            target = self.place_of(name).resolve()
            self._set_permissions(self.drafts[name], target)
            self.drafts[name].replace(target)
        for folder in self._default_modes:
            with suppress(OSError), _opened(folder, os.O_RDONLY) as descriptor:  # not every system can
                os.fsync(descriptor)

    def remove(self, name: str) -> None:
        self.place_of(name).unlink(missing_ok=True)

    def _prepare_folder(self, draft: Path) -> None:
        folder = draft.parent
        if folder not in self._default_modes:
            folder.mkdir(parents=True, exist_ok=True)
            self._remove_abandoned(folder)
            draft.touch(exist_ok=False)
            self._default_modes[folder] = stat.S_IMODE(draft.stat().st_mode)  # by the umask, or a default ACL
            draft.unlink()

    def _remove_abandoned(self, folder: Path) -> None:
        name = self._output.name
        for draft in folder.glob(f".{glob.escape(name)}.*.draft"):
            if re.fullmatch(rf"\.{re.escape(name)}\.[0-9a-f]+-\w+\.draft", draft.name):
                with suppress(OSError):
                    draft.unlink()

    def _set_permissions(self, draft: Path, target: Path) -> None:
        """A new part takes the output's, so that whoever could read the sitemap can read all of it."""
        if sys.platform == "win32":  # where a file takes its folder's
            return
        old = _stat(target) or _stat(self._output)
        with _opened(draft, os.O_RDONLY | os.O_NOFOLLOW) as descriptor:
            if old:
                with suppress(OSError):  # allowed to the group's members
                    os.chown(descriptor, -1, old.st_gid)
            with suppress(OSError):  # not every file system has modes
                os.fchmod(descriptor, stat.S_IMODE(old.st_mode) if old else self._default_modes[target.parent])
            if old:
                with suppress(OSError):  # allowed to root
                    os.chown(descriptor, old.st_uid, -1)


@contextmanager
def _opened(path: Path, flags: int) -> Iterator[int]:
    descriptor = os.open(path, flags)
    try:
        yield descriptor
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


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Writes one file as a draft, and then renames it."""
    with closing(Folder(path)) as folder:
        folder.check_writable()
        with folder.locked():
            with folder.draft(path.name) as file:
                yield file
            if folder.would_change(path.name):
                folder.put([path.name])
