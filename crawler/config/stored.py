"""Options as the state file keeps them: JSON, with the names of credentials but not their values."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from crawler.config.options import STORED_OPTIONS, Effect, Option, Options
from crawler.config.values import is_file
from crawler.urls.normalise import without_credentials

Stored = Mapping[str, Any]


def to_stored(options: Options) -> dict[str, Any]:
    stored: dict[str, Any] = {"credentials": {}}
    for name, option in STORED_OPTIONS.items():
        value = getattr(options, name)
        public = option.type.without_secrets(value) if value and option.type.without_secrets else value
        if public != value:
            stored["credentials"][name] = _names_of_secrets(option, value, public)
        public = _with_paths(option, public, lambda place: stored_path(place, options))
        stored[name] = list(public) if option.type.repeatable else public
    return stored


def _names_of_secrets(option: Option, value: Any, public: Any) -> list[str]:
    """What the stored form leaves out, and the user has to pass again to resume."""
    if option.type.repeatable:
        return sorted({f"{option.flag} {line.partition(':')[0]}" for line in value if line not in public})
    return [option.flag]


def from_stored(stored: Stored, state_path: Path) -> Options:
    """An option that is newer than the state file has its default."""

    def path_from_here(place: str) -> str:
        return _shortened(state_path.parent.resolve() / place, Path.cwd()) if is_file(place) else place

    present = {name: option for name, option in STORED_OPTIONS.items() if stored.get(name) is not None}
    values = {name: _with_paths(option, stored[name], path_from_here) for name, option in present.items()}
    return Options(db=str(state_path), **values)


def _with_paths(option: Option, value: Any, convert: Callable[[str], str]) -> Any:
    """The value as `Options` would hold it, with any paths in it converted."""
    if option.type.repeatable:
        return tuple(map(convert, value) if option.type.is_path else value)
    return convert(value) if value and option.type.is_path else value


def stored_path(place: str, options: Options) -> str:
    """Relative to the state file if it lies below its folder, so that the two can move together."""
    if not is_file(place):
        return without_credentials(place)
    return _shortened(Path(os.path.normpath(Path(place).absolute())), options.state_path.parent.resolve())


def _shortened(path: Path, folder: Path) -> str:
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)


def credential_names(stored: Stored) -> list[str]:
    """Such as "--auth" and "--header Cookie"."""
    return sorted(name for names in stored["credentials"].values() for name in names)


def effect_of_change(before: Stored, now: Stored) -> Effect:
    old, new = before["credentials"], now["credentials"]
    with_other_secrets = [option for name, option in STORED_OPTIONS.items() if old.get(name) != new.get(name)]
    return max((option.on_change for option in _changed(before, now) + with_other_secrets), default=Effect.NONE)


def describe_changes(before: Stored, now: Stored) -> list[str]:
    """Such as "--depth 5 (was 3)"."""
    changes = [f"{each.flag} {_shown(each, now)} (was {_shown(each, before)})" for each in _changed(before, now)]
    if before["credentials"] != now["credentials"]:
        old = ", ".join(credential_names(before)) or "none"
        new = ", ".join(credential_names(now)) or "none"
        changes.append(f"credentials: {new} (was {old})")
    return changes


def _changed(before: Stored, now: Stored) -> list[Option]:
    return [option for option in STORED_OPTIONS.values() if _comparable(option, before) != _comparable(option, now)]


def _comparable(option: Option, stored: Stored) -> object:
    value = stored.get(option.name, option.default)
    return set(value) if option.type.repeatable else value


def _shown(option: Option, stored: Stored) -> str:
    value = stored.get(option.name, option.default)
    if value is True:
        return "on"
    if value is None or value is False:
        return "off"
    if isinstance(value, list | tuple):
        return ", ".join(value) or "off"
    if isinstance(value, float):
        return f"{value:f}".rstrip("0").rstrip(".")
    return str(value)
