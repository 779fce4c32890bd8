"""Options as the state file keeps them: JSON, with the names of credentials but not their values."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from crawler.config.options import STORED_OPTIONS, Effect, Option, Options
from crawler.config.values import FilePath

Stored = Mapping[str, Any]


def to_stored(options: Options) -> dict[str, Any]:
    folder = _folder_of(options.state_path)
    stored: dict[str, Any] = {"credentials": {}}
    for name, option in STORED_OPTIONS.items():
        value = getattr(options, name)
        stored[name] = None if value is None else option.type.to_stored(value, folder)
        if option.type.may_be_secret and (names := _names_of_secrets(option, value, stored[name])):
            stored["credentials"][name] = names
    return stored


def _names_of_secrets(option: Option, value: Any, stored: Any) -> list[str]:
    """What the stored form leaves out, and the user has to pass again to resume."""
    if option.type.repeatable:
        return sorted({f"{option.flag} {line.partition(':')[0]}" for line in value if line not in stored})
    return [option.flag] if value != stored else []


def from_stored(stored: Stored, state_path: Path) -> Options:
    """An option that is newer than the state file has its default."""
    folder = _folder_of(state_path)
    values = {
        name: option.type.from_stored(stored[name], folder)
        for name, option in STORED_OPTIONS.items()
        if stored.get(name) is not None
    }
    return Options(db=str(state_path), **values)


def stored_path(place: str, options: Options) -> str:
    return FilePath().to_stored(place, _folder_of(options.state_path))


def _folder_of(state_path: Path) -> Path:
    return state_path.parent.resolve()


def credential_names(stored: Stored) -> list[str]:
    """Such as "--auth" and "--header Cookie"."""
    return sorted(name for names in stored["credentials"].values() for name in names)


def effect_of_change(before: Stored, now: Stored) -> Effect:
    changed = _changed(before, now)
    for name, option in STORED_OPTIONS.items():
        if before["credentials"].get(name) != now["credentials"].get(name):
            changed.append(option)
    return max((option.on_change for option in changed), default=Effect.NONE)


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
