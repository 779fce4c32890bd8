"""Flags from the options model, and back. A flag that is not given arrives as None, and a number as text."""

import inspect
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from crawler.config import file
from crawler.config.given import Given, from_arguments
from crawler.config.model import Group, Kept, Option, flag_of
from crawler.config.options import OPTIONS
from crawler.config.values import Switch

Command = TypeVar("Command", bound=Callable[..., None])

STATE = ("config", "db")

_FIRST_PANEL = "Start here (the rest can wait)"
# The few flags that most jobs need, in words for someone who has read nothing else.
_FIRST_HELP = {
    "output": "Where to write the sitemap: a .xml, .txt or .gz file, or - for standard output.",
    "exclude": "Neither fetch nor list URLs in which this regular expression is found, such as /cart/.",
    "rate": "Requests a second at most, to spare the site.",
    "time_limit": "Pause after this long: 90s, 30m, 2h. The same command then continues.",
}


def takes(
    *wanted: Group | str, but: tuple[str, ...] = (), first_panel: bool = False, **own_defaults: str | None
) -> Callable[[Command], Command]:
    """Gives a command that takes `**flags` the flags of these groups, and of these single options."""
    chosen = [
        replace(option, default=own_defaults.get(option.name, option.default))
        for group in Group
        for option in OPTIONS.values()
        if option.group is group and (group in wanted or option.name in wanted) and option.name not in but
    ]

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        own = [parameter for parameter in signature.parameters.values() if parameter.name != "flags"]
        parameters = own + _parameters(chosen, _FIRST_HELP if first_panel else {})
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate


def stored_defaults() -> dict[str, Any]:
    """For a command that takes these options from the state file, so that its help names no default for them."""
    return {option.name: None for option in OPTIONS.values() if option.kept is Kept.IN_STATE_AND_CONFIG}


def _parameters(options: Sequence[Option], first_help: Mapping[str, str]) -> list[inspect.Parameter]:
    """In the order of --help, which shows each panel where its first flag stands."""
    rest = {option.name: option for option in options}
    first = [replace(rest.pop(name), help=text) for name, text in first_help.items() if name in rest]
    return [
        *(_parameter(option, _FIRST_PANEL) for option in first),
        *(_parameter(option, option.group.value) for option in rest.values()),
    ]


def _parameter(option: Option, panel: str) -> inspect.Parameter:
    kind: Any = list[str] if option.type.repeatable else str
    names = [option.flag]
    if isinstance(option.type, Switch):
        kind = bool
        names = [f"{option.flag}/{flag_of(option.opposite)}"]
    if option.short:
        names.append(option.short)
    declared = typer.Option(
        *names, help=_help(option), metavar=option.type.metavar, rich_help_panel=panel, show_default=False
    )
    annotation = Annotated[kind | None, declared]
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _help(option: Option) -> str:
    if option.type.repeatable:
        return f"{option.help} Repeatable."
    if option.default:
        return f"{option.help} Default: {option.default}."
    return option.help


def given_alone(flags: Mapping[str, Any], urls: Sequence[str] = ()) -> Given:
    """The command line over the environment, with no config file."""
    arguments = dict(flags)
    for name in ("auth", "db"):
        if arguments.get(name) == "":  # a script's unset variable
            arguments[name] = None
    given = from_arguments(arguments, urls)
    if "auth" in flags and "auth" not in given.values:
        return given.over(from_arguments({"auth": os.environ.get("CRAWLER_AUTH") or None}))
    return given


def given_for_job(flags: Mapping[str, Any], urls: Sequence[str], from_config: Collection[str]) -> Given:
    given = given_alone(flags, urls)
    path = _config_path(given)
    return file.with_whole_config(given, path, from_config) if path else given


def given_for_stored_crawl(flags: Mapping[str, Any]) -> Given:
    given = given_alone(flags)
    path = _config_path(given)
    return file.with_state_and_credentials(given, path, flags.keys()) if path else given


def _config_path(given: Given) -> Path | None:
    if "config" in given.values:
        return Path(given.values["config"])
    return file.DEFAULT_PATH if file.DEFAULT_PATH.exists() else None
