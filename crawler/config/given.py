"""Options as a user gave them, and how those from several sources rank."""

import difflib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

from crawler.config.options import OPTIONS, Options
from crawler.config.values import InvalidValue, ValueType
from crawler.errors import UsageError
from crawler.urls.hosts import may_lead_to
from crawler.urls.normalise import credentials_of, origin_of
from crawler.urls.scope import start_url

_INLINE_FLAGS = {re.ASCII: "a", re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x"}


@dataclass(frozen=True)
class Given:
    """Checked values by option name. Those that were not given are missing."""

    values: Mapping[str, Any] = field(default_factory=dict, repr=False)
    urls: Sequence[str] = field(default=(), repr=False)
    login: "Given | None" = None  # a config file's credentials and URLs, held back until the site is known

    def over(self, lower: "Given") -> "Given":
        """These values win, but repeatable options add up."""
        values = dict(lower.values)
        for name, value in self.values.items():
            values[name] = OPTIONS[name].type.combine(values.get(name, ()), value)
        return Given(values, self.urls or lower.urls, self.login or lower.login)

    def for_site(self, site: str) -> "Given":
        """With the config file's credentials, unless that file is for another site."""
        if self.login is None:
            return self
        if self.login.urls and not may_lead_to(origin_of(start_url(self.login.urls[0])), site):
            return self
        return self.over(Given(self.login.values))

    def with_url_password(self) -> "Given":
        """A password in a URL serves as `auth`, unless the same source gives that too."""
        for url in self.urls:
            if credentials := credentials_of(url):
                return self.over(Given({"auth": credentials}))
        return self

    def options(self, base: Options | None = None) -> Options:
        """These values over those of `base`, or over the defaults."""
        base = base or Options()
        values = {}
        for name, value in self.values.items():
            kind = OPTIONS[name].type
            values[name] = kind.combine(getattr(base, name) if kind.adds_to_stored else (), value)
        return replace(base, **values)


def from_arguments(arguments: Mapping[str, object], urls: Sequence[str] = ()) -> Given:
    """Checks flags or Python keywords, where None stands for one that was not given. Raises UsageError."""
    values = {
        name: checked(OPTIONS[name].flag, OPTIONS[name].type, value)
        for name, value in arguments.items()
        if value is not None
    }
    return Given(values, urls).with_url_password()


def checked(flag: str, kind: ValueType, argument: object) -> Any:
    """One flag's value, normalised. Raises UsageError."""
    value = kind.from_argument(_plain(argument))
    try:
        return kind.normalise(kind.check(value), None)
    except InvalidValue as error:
        raise UsageError(f"{flag} {error}.") from None


def _plain(value: object) -> object:
    """A Python object as the value that a config file would hold for it."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, re.Pattern):
        return _with_inline_flags(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, float):  # numpy's, say
        return float(value)
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [_plain(item) for item in value]
    return value


def _with_inline_flags(pattern: re.Pattern[str]) -> str:
    letters = "".join(letter for flag, letter in _INLINE_FLAGS.items() if pattern.flags & flag)
    return f"(?{letters}){pattern.pattern}" if letters else pattern.pattern


def nearest_name(wrong: str, names: Iterable[str]) -> str:
    (nearest,) = difflib.get_close_matches(wrong.lower(), list(names), n=1, cutoff=0)
    return nearest
