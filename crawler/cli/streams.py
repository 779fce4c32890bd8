"""Where a command's data goes: a file that appears whole, or standard output."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from crawler.config.given import checked
from crawler.config.values import OutputPath
from crawler.errors import UsageError


@contextmanager
def text_output(name: str, state_path: Path) -> Iterator[IO[str]]:
    from crawler.sitemaps.files import check_writable, replacing  # slow to load, and `status` writes no file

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
