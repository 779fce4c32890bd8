"""The values of the options that divide a sitemap into sections."""

import re
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Any

from crawler.config.values import InvalidValue, Names, Patterns, ValueType

MAX_SECTIONS = 200
NEWS_SECTION = "googlenews"

_SECTION_NAME = re.compile(r"[A-Za-z0-9-]{1,60}")


class Sections(Names):
    """Held as NAME=RE."""

    accepts = str | list[str] | dict[str, str | list[str]]
    expected = "NAME=RE, such as blog=/blog/"
    metavar = "NAME=RE"

    def normalise(self, value: Any, folder: Path | None) -> tuple[str, ...]:
        if isinstance(value, dict):
            pairs = [(name, pattern) for name in value for pattern in Names().normalise(value[name], folder)]
        else:
            pairs = [section.partition("=")[::2] for section in super().normalise(value, folder)]
        spellings: dict[str, str] = {}
        for name, pattern in pairs:
            self._check(name, pattern)
            if spellings.setdefault(name.lower(), name) != name:
                raise InvalidValue(f"has {name} and {spellings[name.lower()]}, which some systems take for one file")
        if len(spellings) > MAX_SECTIONS:
            raise InvalidValue(f"takes {MAX_SECTIONS} names at most, not {len(spellings):,}")
        return tuple(f"{name}={pattern}" for name, pattern in pairs)

    def combine(self, lower: tuple[str, ...], upper: tuple[str, ...]) -> tuple[str, ...]:
        """The first pattern that matches wins."""
        return tuple(dict.fromkeys(upper + lower))

    def check(self, value: object) -> Any:
        for name, pattern in value.items() if isinstance(value, dict) else ():
            if isinstance(pattern, int | float):
                raise InvalidValue(f"has no pattern for {name}. If that is an option, put it above [section]")
        return super().check(value)

    def _check(self, name: str, pattern: str) -> None:
        if not pattern:
            raise self.refusal(name)
        if not _SECTION_NAME.fullmatch(name):
            raise InvalidValue(f"has the name {name!r}. A name is up to 60 ASCII letters, digits and hyphens")
        if name.lower() == NEWS_SECTION:
            raise InvalidValue(f"has the name {name!r}, which is kept for --news")
        Patterns().normalise_item(pattern, None)


class SectionPatterns:
    def __init__(self, sections: Iterable[str]) -> None:
        written = (section.partition("=") for section in sections)
        self._patterns = [(name, re.compile(pattern)) for name, _, pattern in written]
        self.names = list(dict.fromkeys(name for name, _ in self._patterns))

    def first_match(self, url: str) -> str | None:
        for name, pattern in self._patterns:
            if pattern.search(url):
                return name
        return None


class SplitBy(StrEnum):
    LANGUAGE = "language"
    FOLDER = "folder"


class Split(ValueType):
    expected = "language, folder or none"
    metavar = "language|folder"

    def normalise(self, value: str, folder: Path | None) -> str | None:
        if value not in (*SplitBy, "none"):
            raise self.refusal(value)
        return None if value == "none" else value


class PublicationName(ValueType):
    expected = "the publication's name, as one line of text"
    metavar = "NAME"

    def normalise(self, value: str, folder: Path | None) -> str:
        name = " ".join(value.split())
        if not (0 < len(name) <= 2048 and name.isprintable()):
            raise self.refusal(value)
        return name
