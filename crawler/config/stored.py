"""Options as the state file keeps them: JSON, with the names of credentials but not their values."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from crawler.config.model import Effect, Kept, Option
from crawler.config.options import OPTIONS, Options
from crawler.config.values import FilePath

Stored = Mapping[str, Any]

_STORED_OPTIONS = [option for option in OPTIONS.values() if option.kept is Kept.IN_STATE_AND_CONFIG]


def to_stored(options: Options) -> dict[str, Any]:
    folder = _folder_of(options.state_path)
    stored: dict[str, Any] = {"credentials": {}}
    for option in _STORED_OPTIONS:
        value = getattr(options, option.name)
        if value is None:
            stored[option.name] = None
            continue
        stored[option.name] = option.type.to_stored(value, folder)
        if names := option.type.secret_names(option.flag, value):
            stored["credentials"][option.name] = names
    return stored


def from_stored(stored: Stored, state_path: Path) -> Options:
    """An option that is newer than the state file has its default."""
    folder = _folder_of(state_path)
    values = {}
    for option in _STORED_OPTIONS:
        if stored.get(option.name) is not None:
            values[option.name] = option.type.from_stored(stored[option.name], folder)
    return Options(db=str(state_path), **values)


def stored_path(path: Path, options: Options) -> str:
    return FilePath().to_stored(str(path), _folder_of(options.state_path))


def _folder_of(state_path: Path) -> Path:
    return state_path.parent.resolve()


def credential_names(stored: Stored) -> list[str]:
    """Such as "--auth" and "--header Cookie"."""
    return sorted(name for names in stored["credentials"].values() for name in names)


def effect_of_change(before: Stored, now: Stored) -> Effect:
    changed = [option for option in _STORED_OPTIONS if _value_differs(option, before, now)]
    for option in _STORED_OPTIONS:
        if before["credentials"].get(option.name) != now["credentials"].get(option.name):
            changed.append(option)
    return max((option.on_change for option in changed), default=Effect.NONE)


def describe_changes(before: Stored, now: Stored) -> list[str]:
    """Such as "--depth 5 (was 3)"."""
    changes = []
    for option in _STORED_OPTIONS:
        if _value_differs(option, before, now):
            changes.append(f"{option.flag} {_shown(_value(option, now))} (was {_shown(_value(option, before))})")
    if before["credentials"] != now["credentials"]:
        old = ", ".join(credential_names(before)) or "none"
        new = ", ".join(credential_names(now)) or "none"
        changes.append(f"credentials: {new} (was {old})")
    return changes


def _value(option: Option, stored: Stored) -> Any:
    return stored.get(option.name, option.default)


def _value_differs(option: Option, before: Stored, now: Stored) -> bool:
    if option.type.repeatable:
        return set(_value(option, before)) != set(_value(option, now))
    return bool(_value(option, before) != _value(option, now))


def _shown(value: Any) -> str:
    if value is True:
        return "on"
    if value is None or value is False:
        return "off"
    if isinstance(value, list | tuple):
        return ", ".join(value) or "off"
    if isinstance(value, float):
        return f"{value:f}".rstrip("0").rstrip(".")
    return str(value)
