"""Where a command's data goes: a file that appears whole, or standard output."""

import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from crawler.config.given import checked
from crawler.config.values import OutputPath
from crawler.errors import UsageError

_START_BYTES = 1 << 16


@contextmanager
def text_output(name: str, state_path: Path, own_start: str) -> Iterator[IO[str]]:
    """`own_start` is a pattern for how the command's files start. No other file is replaced."""
    from crawler.publish.files import check_writable, holds_another_kind, replacing  # slow to load

    if name == "-":
        with standard_output() as file:
            yield file
        return
    checked("--output", OutputPath(), name)
    if name.lower().endswith(("/", ".gz")):
        raise UsageError(f"Cannot write {name}: name an uncompressed file, or pipe the output to gzip.")
    check_writable(Path(name))
    if Path(name).resolve() == state_path.resolve():
        raise UsageError(f"--output names the state file, {state_path}. Choose another.")
    if holds_another_kind(Path(name), lambda file: bool(re.match(own_start.encode(), file.read(_START_BYTES)))):
        raise UsageError(f"{name} is not a file that this command wrote. Name another --output, or remove it first.")
    with replacing(Path(name)) as binary:
        text = io.TextIOWrapper(binary, "utf-8", newline="")
        yield text
        text.detach()


@contextmanager
def standard_output() -> Iterator[IO[str]]:
    try:
        yield sys.stdout
        sys.stdout.flush()
    except BrokenPipeError:  # as with `| head`, which is no failure
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
