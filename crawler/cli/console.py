"""Data to standard output or to a file that appears whole, and messages to standard error.

A site's text is never read as markup or as control codes.
"""

import io
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, cast

from rich.console import Console
from rich.text import Text

from crawler.config.given import checked
from crawler.config.values import PATH
from crawler.errors import CrawlPaused, PublishRefused, UsageError
from crawler.publish.files import Folder, holds_another_kind, replacing
from crawler.text import printable

_START_BYTES = 1 << 16


class _Forgiving:
    """Standard error, which may be closed without that ending a crawl."""

    def __getattr__(self, name: str) -> object:
        return getattr(sys.stderr, name)

    def write(self, text: str) -> None:
        with suppress(OSError, AttributeError):
            sys.stderr.write(text)
            sys.stderr.flush()

    def flush(self) -> None:
        """`write` has done that."""


@cache
def messages() -> Console:
    return Console(file=cast(IO[str], _Forgiving()), highlight=False)


def say(message: str, style: str = "", label: str = "") -> None:
    """Lines are not wrapped, so that a command in one can be copied."""
    line = Text.assemble((label, style), printable(message)) if label else Text(printable(message), style)
    messages().print(line, soft_wrap=True)


def warn(message: str) -> None:
    say(message, "yellow", "Warning: ")


def say_error(error: Exception | str, site: str | None = None) -> None:
    message = f"{site}: {error}" if site else str(error)
    if isinstance(error, CrawlPaused):
        say(message, "yellow", "Paused: ")
    elif isinstance(error, PublishRefused):
        say(message, "yellow")
    else:
        say(message, "bold red", "Error: ")


def show(text: str = "", style: str = "") -> None:
    if style and sys.stdout.isatty():
        Console(highlight=False).print(Text(printable(text), style), soft_wrap=True)
    else:
        with standard_output() as file:
            file.write(printable(text) + "\n")


def wrapped(text: str, indent: str = "", hanging: str = "", *, is_a_log: bool = False) -> str:
    """For the terminal, or else for 80 columns. A URL or a flag stays whole, and a log keeps a line to be searched."""
    width = sys.maxsize if is_a_log else max(40, shutil.get_terminal_size().columns)
    wrapper = textwrap.TextWrapper(width, indent, hanging or indent, break_long_words=False, break_on_hyphens=False)
    return wrapper.fill(text)


@contextmanager
def standard_output() -> Iterator[IO[str]]:
    try:
        yield sys.stdout
        sys.stdout.flush()
    except BrokenPipeError:  # as with `| head`, which is no failure
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def text_output(name: str, state_path: Path, own_start: str) -> Iterator[IO[str]]:
    """`own_start` is a pattern for how the command's files start. No other file is replaced."""
    if name == "-":
        with standard_output() as file:
            yield file
        return
    checked("--output", PATH, name)
    if "://" in name:
        raise UsageError("--output takes a path, not a URL. Write the file to a folder, then upload it.")
    if name.lower().endswith(("/", ".gz")):
        raise UsageError(f"Cannot write {name}: name an uncompressed file, or pipe the output to gzip.")
    Folder(Path(name)).check_writable()
    if Path(name).resolve() == state_path.resolve():
        raise UsageError(f"--output names the state file, {state_path}. Choose another.")
    if holds_another_kind(Path(name), lambda file: bool(re.match(own_start.encode(), file.read(_START_BYTES)))):
        raise UsageError(f"{name} is not a file that this command wrote. Name another --output, or remove it first.")
    with replacing(Path(name)) as binary:
        text = io.TextIOWrapper(binary, "utf-8", newline="")
        yield text
        text.detach()
