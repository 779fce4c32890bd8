"""A crawl's options: their defaults, their checks, and the form in which they are stored."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

from crawler.errors import UsageError
from crawler.urls.credentials import credentials_of, without_credentials
from crawler.urls.normalise import resolve
from crawler.urls.scope import Scope

MAX_URLS = 50_000

_REPEATABLE = ("include", "exclude", "strip_param", "header")
_PATHS = ("output", "ca_bundle", "from_sitemap")
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_HEADER = re.compile(r"(?!#)([!#$%&'*+.^_`|~\w-]+):[ \t]*([^\0\r\n]*)", re.ASCII)

# The least and greatest value of each number.
_WHOLE = {"depth": (1, 10**8), "max_pages": (1, 10**12), "workers": (1, 1024), "retries": (0, 100)}
_WHOLE |= {"urls_per_file": (1, MAX_URLS)}
_REAL = {"rate": (1e-5, 1e9), "timeout": (0.001, 86_400), "max_page_size": (1e-6, 2000), "max_shrink": (0, 100)}


@dataclass(frozen=True)
class OutputOptions:
    """Where and how a sitemap is written."""

    output: str = "sitemap.xml"
    gzip: bool = False
    urls_per_file: int = MAX_URLS
    no_split: bool = False
    index_base_url: str | None = None
    no_priority: bool = False
    no_lastmod: bool = False


@dataclass(frozen=True)
class Options(OutputOptions):
    """Each field is the flag of the same name. Make one with `with_given`, which checks the values."""

    depth: int | None = None
    max_pages: int | None = None
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    no_parent: bool = False
    strip_param: tuple[str, ...] = ()
    drop_query: bool = False
    follow_nofollow: bool = False
    ignore_robots: bool = False
    ignore_noindex: bool = False
    recheck_after: float | None = None
    from_sitemap: str | None = None
    workers: int = 8
    rate: float | None = None
    timeout: float = 30
    retries: int = 3
    max_page_size: float = 32
    user_agent: str | None = None
    header: tuple[str, ...] = field(default=(), repr=False)
    auth: str | None = field(default=None, repr=False)
    proxy: str | None = field(default=None, repr=False)
    ca_bundle: str | None = None
    insecure: bool = False
    render: bool = False
    cluster: str | None = None
    public_url: str | None = None
    images: bool = False
    documents: bool = False
    max_shrink: float = 10

    def scope(self, site: str) -> Scope:
        return Scope(site, self.public_url, frozenset(self.strip_param), self.drop_query)

    def excluded_by(self, url: str) -> str | None:
        return (
            next((pattern.pattern for pattern in self._exclude if pattern.search(url)), None) if self.exclude else None
        )

    def includes(self, url: str) -> bool:
        """Whether --include and --exclude let a URL be listed."""
        return (not self.include or any(pattern.search(url) for pattern in self._include)) and self.excluded_by(
            url
        ) is None

    @cached_property
    def _include(self) -> list[re.Pattern[str]]:
        return [re.compile(pattern) for pattern in self.include]

    @cached_property
    def _exclude(self) -> list[re.Pattern[str]]:
        return [re.compile(pattern) for pattern in self.exclude]


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def with_given(options: Options, given: Mapping[str, Any]) -> Options:
    """`options` overridden by the values that are not None. Repeatable ones add. Raises UsageError."""
    if unknown := set(given) - {known.name for known in fields(Options)}:
        raise TypeError(f"unknown option {min(unknown)!r}")
    values = {name: _checked(name, value) for name, value in given.items() if value is not None}
    for name in values.keys() & _REPEATABLE:
        values[name] = tuple(dict.fromkeys(getattr(options, name) + values[name]))
    return replace(options, **values)


def parse_duration(name: str, value: str | float | timedelta) -> float:
    """Seconds, from `90`, `90s`, `30m`, `2h`, `7d` or `1h30m`."""
    text = f"{value.total_seconds():f}" if isinstance(value, timedelta) else str(value).strip().lower()
    if not re.fullmatch(r"(\d{1,9}(\.\d+)?[smhdw] ?)+|\d{1,10}(\.\d+)?", text):
        raise UsageError(f"{flag(name)} takes a time such as 90s, 30m, 2h or 7d, not {text!r}.")
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(r"([\d.]+)([smhdw]?)", text))


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def is_secret(header: str) -> bool:
    return not header.lower().startswith("accept")


def secrets_of(options: Options) -> list[str]:
    """The flags that hold credentials, by name."""
    names = ["--auth"] if options.auth else []
    names += sorted({f"--header {header.partition(':')[0]}" for header in options.header if is_secret(header)})
    return names + (["--proxy"] if options.proxy and credentials_of(options.proxy) else [])


def to_stored(options: Options, folder: Path) -> dict[str, Any]:
    """Without credentials. Paths below the state file's `folder` are relative to it, so that the two can move."""
    stored: dict[str, Any] = asdict(options) | {
        "auth": None,
        "header": [line for line in options.header if not is_secret(line)],
    }
    for name, value in stored.items():
        if isinstance(value, tuple):
            stored[name] = list(value)
        elif value and (name == "proxy" or (name == "from_sitemap" and is_url(value))):
            stored[name] = without_credentials(value)
        elif value and name in _PATHS and value != "-":
            path = Path(os.path.normpath(Path(value).absolute()))
            stored[name] = str(path.relative_to(folder) if path.is_relative_to(folder) else path)
    return stored


def from_stored(stored: Mapping[str, Any], folder: Path) -> Options:
    values = {known.name: stored[known.name] for known in fields(Options) if known.name in stored}
    for name, value in values.items():
        if isinstance(value, list):
            values[name] = tuple(value)
        elif value and name in _PATHS and value != "-" and not is_url(value):
            path = folder / value
            values[name] = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
    return Options(**values)


def differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """Such as "--depth 5 (was 3)", from two stored forms."""

    def show(value: Any) -> str:
        if value is None or isinstance(value, bool) or value == []:
            return "on" if value else "off"
        return ", ".join(value) if isinstance(value, list) else f"{value:g}" if isinstance(value, float) else str(value)

    return [
        f"{flag(name)} {show(now[name])} (was {show(before[name])})"
        for name in now
        if before.get(name, now[name]) != now[name]
    ]


def _checked(name: str, value: Any) -> Any:
    if name in _WHOLE or name in _REAL:
        return _number(name, value)
    if name == "recheck_after":
        return parse_duration(name, value)
    if name in _REPEATABLE:
        if isinstance(value, Mapping):
            value = [f"{key}: {item}" for key, item in value.items()]
        items: list[Any] = [
            getattr(item, "pattern", item) for item in ([value] if isinstance(value, str | re.Pattern) else value)
        ]
        return tuple(
            _headers(items) if name == "header" else items if name == "strip_param" else _patterns(name, items)
        )
    if name in _PATHS:
        if not (path := os.fspath(value)):
            raise UsageError(f"{flag(name)} needs a path.")
        return path
    if name in ("public_url", "index_base_url"):
        url = resolve(value)
        if not url or "?" in url:
            raise UsageError(
                f"{flag(name)} takes a URL such as https://example.com/, not {without_credentials(value)!r}."
            )
        return url.rstrip("/")
    if name == "auth":
        value = ":".join(value) if isinstance(value, tuple) else value
        if ":" not in value:
            raise UsageError("--auth takes USER:PASS, with the colon.")
    if name == "proxy":
        value = value if "://" in value else f"http://{value}"
        if not resolve(value):
            raise UsageError("--proxy takes an http or https URL, such as http://proxy.example.com:3128.")
    if name == "user_agent" and not (value.strip() and value.isascii() and value.isprintable()):
        raise UsageError("--user-agent takes one line of ASCII text.")
    if name == "cluster" and value in ("", "none"):
        return None
    return value


def _number(name: str, value: Any) -> float:
    least, greatest = _WHOLE.get(name) or _REAL[name]
    if isinstance(value, str):
        with suppress(ValueError):
            value = int(value) if name in _WHOLE else float(value)
    if name == "depth" and value == 0:
        raise UsageError(
            "--depth counts levels, and the start page is level 1: give 1 or more, or leave it out for no limit."
        )
    kinds = int if name in _WHOLE else (int, float)
    if not isinstance(value, kinds) or not least <= value <= greatest:
        span = f"from {least:,} to {greatest:,}" if least in (0, 1) else f"above 0 and up to {greatest:,.0f}"
        span = f"of {least} or more" if name in ("depth", "max_pages") else "above 0" if name == "rate" else span
        raise UsageError(f"{flag(name)} takes a {'whole ' * (name in _WHOLE)}number {span}, not {value!r}.")
    return value


def _patterns(name: str, patterns: list[str]) -> list[str]:
    for pattern in patterns:
        try:
            re.compile(pattern)
        except (re.error, OverflowError) as error:
            raise UsageError(f"{flag(name)} '{pattern}' is not a regular expression: {error}.") from None
    return patterns


def _headers(values: Iterable[str]) -> Iterator[str]:
    for value in values:
        lines = _read_lines(value[1:]) if value.startswith("@") else [value]
        for number, line in enumerate(map(str.strip, lines), 1):
            if found := _HEADER.fullmatch(line):
                yield f"{found[1].title()}: {found[2]}"
            elif not value.startswith("@"):
                raise UsageError("--header takes 'Name: value', or @FILE with one such header a line.")
            elif line and not line.startswith("#"):
                raise UsageError(f"{value[1:]}, line {number}: a header is written as 'Name: value'.")


def _read_lines(name: str) -> list[str]:
    try:
        data = Path(name).read_bytes()
        return data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise UsageError(f"Cannot read headers from {name}: {getattr(error, 'strerror', 'not UTF-8')}.") from None
