"""How a command is declared: its flags and help from the options model, and the given flags back as options.

A flag that is not given arrives as None, and a number as text.
"""

import inspect
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer
from typer.core import TyperCommand

from crawler.config.given import Given, from_arguments, read_config, with_state_and_credentials, with_whole_config
from crawler.config.job import Job, job_of
from crawler.config.options import AUDIT_DB, OPTIONS, Group, Option, flag_of
from crawler.config.values import Switch

Command = TypeVar("Command", bound=Callable[..., None])

STATE = ("config", "db", "keep_state", "site")

_DEFAULT_CONFIG = Path("crawler.toml")
_FIRST_PANEL = "Start here (the rest can wait)"
# The few flags that most jobs need, in words for someone who has read nothing else.
_FIRST_HELP = {
    "output": "Where to write the sitemap: a .xml, .txt or .gz file, an s3:// URL, or - for standard output.",
    "exclude": "Neither fetch nor list URLs in which this regular expression is found, such as /cart/.",
    "rate": "Requests a second at most, to spare the site.",
    "budget": "For a big site: do the most useful work that fits in 4h, or in 50000 requests, and then publish.",
}

app = typer.Typer(name="crawler")


def command(panel: str, *examples: str) -> Callable[[Command], Command]:
    """Adds a command to `app`. It should import its job as it runs, so that no other command waits for that."""
    return app.command(cls=_Command, rich_help_panel=panel, epilog=epilog(*examples))


def epilog(*examples: str) -> str:
    return "\n\n".join(["Examples:", *(f"  {example}" for example in examples)])


class _Command(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        parameters: list[Any] = self.get_params(ctx)
        simplify_help(parameters)
        *flags, help_flag = (parameter for parameter in parameters if parameter.param_type_name == "option")
        if all(flag.rich_help_panel for flag in flags):  # --help would have the first panel to itself
            help_flag.rich_help_panel = flags[-1].rich_help_panel
        super().format_help(ctx, formatter)


def simplify_help(parameters: list[Any]) -> None:
    """Typer would show Python's types, such as <bool>, and give opposites a column that leaves no room for the text."""
    for parameter in parameters:
        if parameter.param_type_name == "argument" or parameter.is_flag:
            parameter.display_type_rich = lambda ctx: None
        if parameter.secondary_opts:
            parameter.help += f" Opposite: {parameter.secondary_opts.pop()}."


def takes(
    *wanted: Group | str, but: tuple[str, ...] = (), first_panel: bool = False, **own_defaults: str | None
) -> Callable[[Command], Command]:
    """Gives a command that takes `**flags` the flags of these groups, and of these single options."""
    chosen = {
        name: replace(option, default=own_defaults.get(name, option.default))
        for group in Group
        for name, option in OPTIONS.items()
        if option.group is group and (group in wanted or name in wanted) and name not in but
    }
    # --help shows each panel where its first flag stands.
    first = [
        replace(chosen.pop(name), help=_FIRST_HELP[name]) for name in _FIRST_HELP if first_panel and name in chosen
    ]
    flags = [_parameter(option, _FIRST_PANEL) for option in first]
    flags += [_parameter(option, option.group.value) for option in chosen.values()]

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        own = [parameter for parameter in signature.parameters.values() if parameter.name != "flags"]
        command.__signature__ = signature.replace(parameters=own + flags)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in own + flags}
        return command

    return decorate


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
    given = from_arguments(flags, urls)
    if "auth" in flags and "auth" not in given.values:
        return given.over(from_arguments({"auth": os.environ.get("CRAWLER_AUTH") or None}))
    return given


def job_to_start(flags: Mapping[str, Any], urls: Sequence[str], from_config: Collection[str]) -> Job:
    given = given_alone(flags, urls)
    path = _config_path(given)
    return job_of(given, read_config(path, from_config) if path else None, with_whole_config)


def job_of_stored_crawls(flags: Mapping[str, Any]) -> Job:
    given = given_alone(flags)
    path = _config_path(given)
    wanted = flags.keys() & {"db", "keep_state", "proxy", "auth", "header"}
    return job_of(given, read_config(path, wanted) if path else None, with_state_and_credentials)


def job_to_read(flags: Mapping[str, Any]) -> Job:
    """Of the audits, if no crawl has a state file here."""
    crawls = job_of_stored_crawls(flags)
    if flags["db"] or _has_a_state(crawls):
        return crawls
    audits = job_of_stored_crawls({**flags, "db": AUDIT_DB})
    return audits if _has_a_state(audits) else crawls


def _has_a_state(job: Job) -> bool:
    every_options = (site.given.options() for site in job.sites)
    return any(options.keep_state or options.state_path.exists() for options in every_options)


def _config_path(given: Given) -> Path | None:
    if "config" in given.values:
        return Path(given.values["config"])
    return _DEFAULT_CONFIG if _DEFAULT_CONFIG.exists() else None
