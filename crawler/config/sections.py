"""The values of the options that divide a sitemap into sections."""

import re
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Any

from crawler.config.values import NAMES, PATTERNS, InvalidValue, ValueType, matching

MAX_SECTIONS = 200
NEWS_SECTION = "googlenews"


class SplitBy(StrEnum):
    LANGUAGE = "language"
    FOLDER = "folder"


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


class _Sections(ValueType):
    """Held as NAME=RE. A table of patterns by name is accepted too."""

    def check(self, value: object) -> Any:
        for name, pattern in value.items() if isinstance(value, dict) else ():
            if isinstance(pattern, int | float):
                raise InvalidValue(f"has no pattern for {name}. If that is an option, put it above [section]")
        return super().check(value)

    def read(self, checked: Any, folder: Path | None = None) -> tuple[str, ...]:
        if isinstance(checked, dict):
            pairs = [(name, pattern) for name in checked for pattern in NAMES.read(checked[name])]
        else:
            pairs = [section.partition("=")[::2] for section in NAMES.read(checked)]
        spellings: dict[str, str] = {}
        for name, pattern in pairs:
            if not pattern:
                raise self.refusal(name)
            if not re.fullmatch("[A-Za-z0-9-]{1,60}", name):
                raise InvalidValue(f"has the name {name!r}. A name is up to 60 ASCII letters, digits and hyphens")
            if name.lower() == NEWS_SECTION:
                raise InvalidValue(f"has the name {name!r}, which is kept for --news")
            if spellings.setdefault(name.lower(), name) != name:
                raise InvalidValue(f"has {name} and {spellings[name.lower()]}, which some systems take for one file")
        if len(spellings) > MAX_SECTIONS:
            raise InvalidValue(f"takes {MAX_SECTIONS} names at most, not {len(spellings):,}")
        return tuple(f"{name}={PATTERNS.normalise(pattern)}" for name, pattern in pairs)

    def combine(self, lower: tuple[str, ...], upper: tuple[str, ...]) -> tuple[str, ...]:
        """The first pattern that matches wins."""
        return tuple(dict.fromkeys(upper + lower))


def _publication_name(value: str) -> str | None:
    name = " ".join(value.split())
    return name if 0 < len(name) <= 2048 and name.isprintable() else None


_ONE_OR_A_TABLE = str | dict[str, str | list[str]]

SECTIONS = _Sections("NAME=RE", "NAME=RE, such as blog=/blog/", accepts=_ONE_OR_A_TABLE, repeatable=True)
SPLIT = ValueType("language|folder", "language, folder or none", matching("|".join(SplitBy)), words_for_off=("none",))
PUBLICATION_NAME = ValueType("NAME", "the publication's name, as one line of text", _publication_name)
