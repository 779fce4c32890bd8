"""JSON values one at a time, from an array of any size or from JSON Lines."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

_CHUNK = 1 << 16
_MAX_VALUE = 16 << 20
_SPACE = re.compile(r"\s*")
_SCALAR = r'"[^"]*"\s*:\s*(?:"(?:[^"\\]|\\.)*"|[\w.+-]+)'
_WRAPPER = re.compile(
    rf'\{{\s*(?:{_SCALAR}\s*,\s*)*"(?:urls|urlList|entries|pages|items|data|rows|results)"\s*:\s*(?=\[)', re.I
)
_WRAPPER_END = re.compile(rf"(?:\s*,\s*{_SCALAR})*")


class _Scanner:
    def __init__(self, text: IO[str]) -> None:
        self._text, self._buffer, self._at = text, "", 0
        self._decoder = json.JSONDecoder()
        self.line = 1

    def peek(self) -> str:
        """The next character that is not white space, or nothing at the end."""
        while True:
            self.take(_SPACE)
            if self._at < len(self._buffer) or not self._read_more():
                return self._buffer[self._at : self._at + 1]

    def take(self, pattern: re.Pattern[str]) -> bool:
        found = pattern.match(self._buffer, self._at)
        if found:
            self._move(found.end())
        return bool(found)

    def skip(self, char: str) -> bool:
        found = self.peek() == char
        self._at += found
        return found

    def value(self) -> tuple[int, Any]:
        self.peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                line = self.line + self._buffer[self._at : error.pos].rstrip().count("\n")
                if len(self._buffer) - self._at > _MAX_VALUE or not self._read_more():
                    raise self.error(error.msg, line) from None
            except RecursionError:
                raise self.error("It is nested too deeply") from None
            else:
                line = self.line
                self._move(end)
                return line, value

    def error(self, message: str, line: int | None = None) -> json.JSONDecodeError:
        error = json.JSONDecodeError(message.removesuffix(" at").removesuffix(" starting"), "", 0)
        error.lineno = line or self.line
        return error

    def _move(self, to: int) -> None:
        self.line += self._buffer.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        chunk = self._text.read(max(_CHUNK, len(self._buffer) - self._at))
        self._buffer, self._at = self._buffer[self._at :] + chunk, 0
        return bool(chunk)


def json_values(text: IO[str]) -> Iterator[tuple[int, Any]]:
    """Each top-level value, or each item of a top-level array or of {"urls": [...]}, with its line."""
    scanner = _Scanner(text)
    while scanner.peek():
        wrapped = scanner.take(_WRAPPER)
        if not scanner.skip("["):
            yield scanner.value()
            scanner.skip(",")
            continue
        while not scanner.skip("]"):
            yield scanner.value()
            if not scanner.skip(",") and scanner.peek() != "]":
                raise scanner.error("Expecting ',' or ']'")
        if wrapped and not (scanner.peek() and scanner.take(_WRAPPER_END) and scanner.skip("}")):
            raise scanner.error("Expecting '}' after the list")
