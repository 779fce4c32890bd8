"""Standard output for data, standard error for messages. A site's text is never read as markup or as control codes."""

import io
import sys
from contextlib import suppress
from functools import cache
from typing import IO, TYPE_CHECKING, cast

from crawler.text import printable

if TYPE_CHECKING:
    from rich.console import Console


class _Forgiving(io.TextIOBase):
    """Standard error, which may be closed without that ending a crawl."""

    def __init__(self) -> None:
        self._stream = sys.stderr

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return self._stream.encoding if self._stream else "utf-8"

    def write(self, text: str) -> int:
        with suppress(OSError, AttributeError):
            self._stream.write(text)
            self._stream.flush()
        return len(text)

    def isatty(self) -> bool:
        return bool(self._stream and self._stream.isatty())


@cache
def messages() -> "Console":
    from rich.console import Console  # slow to load, and plain data needs none

    return Console(file=cast(IO[str], _Forgiving()), highlight=False)


def say(message: str, style: str = "", label: str = "") -> None:
    """Lines are not wrapped, so that a command in one can be copied."""
    from rich.text import Text

    line = Text.assemble((label, style), printable(message)) if label else Text(printable(message), style)
    messages().print(line, soft_wrap=True)


def show(line: str = "", style: str = "") -> None:
    if style and sys.stdout.isatty():
        from rich.console import Console
        from rich.text import Text

        Console(highlight=False).print(Text(printable(line), style), soft_wrap=True)
    else:
        sys.stdout.write(printable(line) + "\n")
