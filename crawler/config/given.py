"""Options as a user gave them, in flags, Python keywords or a config file, and how those sources rank."""

import difflib
import tomllib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from crawler.config.credentials import is_secret_header, public_headers
from crawler.config.options import CRAWL_OPTIONS, OPTIONS, Kept, Option, Options, flag_of
from crawler.config.values import InvalidValue, Switch, ValueType, read_text
from crawler.errors import UsageError
from crawler.urls.hosts import may_lead_to
from crawler.urls.normalise import credentials_of, origin_of, without_credentials
from crawler.urls.scope import start_url

_OPPOSITES = {option.opposite: option for option in OPTIONS.values() if isinstance(option.type, Switch)}
_KEYS = OPTIONS | _OPPOSITES
_START_URLS = ValueType(expected="a URL or a list of URLs", repeatable=True, without_secrets=without_credentials)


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
        """These values over those of `base`, or over the defaults. Repeatable options add up, but for sources."""
        base = base or Options()
        values = {}
        for name, value in self.values.items():
            kind = OPTIONS[name].type
            values[name] = kind.combine(() if kind.is_path else getattr(base, name), value)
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
    try:
        return kind.read(kind.check(kind.from_argument(argument)))
    except InvalidValue as error:
        raise UsageError(f"{flag} {error}.") from None


def nearest_name(wrong: str, names: Iterable[str]) -> str:
    (nearest,) = difflib.get_close_matches(wrong.lower(), list(names), n=1, cutoff=0)
    return nearest


def with_whole_config(given: Given, config: Given) -> Given:
    """For a command that starts a job."""
    values = dict(config.values)
    values.pop("auth", None)
    if "header" in values:
        values["header"] = public_headers(values["header"])
    if given.values.get("quiet"):
        values.pop("verbose", None)
    return given.over(Given(values, config.urls, _login(config, given)))


def with_state_and_credentials(given: Given, config: Given) -> Given:
    """For a command that works on a stored crawl, which has the rest."""
    values = {name: config.values[name] for name in ("db", "keep_state") if name in config.values}
    if credentials_of(config.values.get("proxy", "")):
        values["proxy"] = config.values["proxy"]
    return given.over(Given(values, login=_login(config, given)))


def _login(config: Given, given: Given) -> Given | None:
    """The file's credentials for the site itself."""
    values: dict[str, Any] = {}
    if auth := config.with_url_password().values.get("auth"):
        values["auth"] = auth
    headers = [header for header in config.values.get("header", ()) if is_secret_header(header)]
    if "auth" in given.values:  # which that header would replace
        headers = [header for header in headers if not header.startswith("Authorization:")]
    if headers:
        values["header"] = tuple(headers)
    return Given(values, config.urls) if values else None


class Config(NamedTuple):
    top: Given
    tables: list[Given]  # one for each [[site]]


def read_config(path: Path, wanted: Collection[str] = CRAWL_OPTIONS) -> Config:
    """Every key's name and type is checked, but files are opened only for the `wanted` options."""
    top = _load(path)
    tables = top.pop("site", [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise UsageError(f"{path}: site takes a table for each site. Start each with the line [[site]].")
    if tables and "url" in top:
        raise UsageError(f"{path}: url is outside the [[site]] tables. Give that site a table too.")
    config = Config(_read_table(top, str(path), path.parent, wanted), [])
    for number, table in enumerate(tables, 1):
        where = f"{path}, [[site]] {number}"
        config.tables.append(_read_table(table, where, path.parent, wanted))
        if not config.tables[-1].urls:
            raise UsageError(f"{where}: url is missing.")
    return config


def _read_table(table: Mapping[str, Any], where: str, folder: Path, wanted: Collection[str]) -> Given:
    values: dict[str, Any] = {}
    urls: tuple[str, ...] = ()
    keys: dict[str, str] = {}
    for key, written in table.items():
        try:
            if key == "url":
                urls = _START_URLS.read(_START_URLS.check(written))
                continue
            option, value = _option_and_value(key, written)
            if keys.setdefault(option.name, key) != key:
                raise InvalidValue(f"sets the same option as {keys[option.name]}. Keep one of them")
            if option.name in wanted:
                values[option.name] = option.type.read(value, folder)
        except InvalidValue as error:
            raise UsageError(f"{where}: {key} {error}.") from None
    return Given(values, urls)


def _option_and_value(key: str, written: object) -> tuple[Option, Any]:
    name = key.replace("-", "_")
    option = _KEYS.get(name)
    if option is None:
        allowed = [known for known in _KEYS if _KEYS[known].kept is not Kept.NOWHERE]
        raise InvalidValue(f"is not an option. The nearest is {nearest_name(name, ['url', 'site', *allowed])}")
    if option.kept is Kept.NOWHERE:
        raise InvalidValue(f"is for one run only. Remove it, and pass {flag_of(name)} on the command line")
    value = option.type.check(written)
    return option, not value if name in _OPPOSITES else value


def _load(path: Path) -> dict[str, Any]:
    try:
        # With a final newline, an error in the last line has a line number too.
        return tomllib.loads(read_text(path) + "\n")
    except OSError as error:
        raise UsageError(f"Cannot read the config file {path}: {error.strerror}.") from None
    except UnicodeError:
        raise UsageError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        hint = " Put a pattern or path with a backslash in 'single quotes'." if "'\\'" in str(error) else ""
        raise UsageError(f"{path} is not valid TOML: {error}.{hint}") from None
