"""How a command is declared: its flags and help from the options model, and the given flags back as options.

A flag that is not given arrives as None, and a number as text.
"""

import inspect
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, NoReturn, TypeVar

import typer
from typer.core import TyperCommand

from crawler.cli.console import show, standard_output
from crawler.config.given import Given, from_arguments, read_config, with_state_and_credentials, with_whole_config
from crawler.config.job import Combine, Job, job_of
from crawler.config.options import AUDIT_DB, OPTIONS, Group, Option, flag_of
from crawler.config.values import Switch

Function = TypeVar("Function", bound=Callable[..., None])
Panels = Mapping[str, Mapping[str, str]]  # by its title, a panel's options, each with its help

STATE = ("config", "db", "keep_state", "site")

_DEFAULT_CONFIG = Path("crawler.toml")

app = typer.Typer(name="crawler", context_settings={"help_option_names": ["-h", "--help"]})


def command(panel: str, *examples: str) -> Callable[[Function], Function]:
    """Adds a command to `app`. It should import its job as it runs, so that no other command waits for that."""
    return app.command(cls=PlainHelp, rich_help_panel=panel, epilog=epilog(*examples))


def epilog(*examples: str) -> str:
    return "\n\n".join(["Examples:", *(f"  {example}" for example in examples)])


class PlainHelp(TyperCommand):
    """Typer would show Python's types, such as <bool>, and give opposites a column that leaves no room for the text."""

    def get_help(self, ctx: Any) -> NoReturn:
        parameters: list[Any] = self.get_params(ctx)
        for parameter in parameters:
            if parameter.param_type_name == "argument" or parameter.is_flag:
                parameter.display_type_rich = lambda ctx: None
            if parameter.secondary_opts:
                parameter.help += f" Opposite: {parameter.secondary_opts.pop()}."
        *flags, help_flag = (parameter for parameter in parameters if parameter.param_type_name == "option")
        if all(flag.rich_help_panel for flag in flags):  # --help would have the first panel to itself
            help_flag.rich_help_panel = flags[-1].rich_help_panel
        with standard_output(), suppress(SystemExit):  # which is how Rich answers a closed pipe
            show(super().get_help(ctx))
        raise typer.Exit


def takes(
    *wanted: Group | str, but: Collection[str] = (), own: Panels | None = None, has_defaults: bool = True
) -> Callable[[Function], Function]:
    """Gives a command that takes `**flags` the flags of these groups, and of these single options.

    The `own` panels come first, and have the options that this command describes in its own words.
    """
    flags = []
    for panel, helps in (own or {}).items():
        flags += [_parameter(OPTIONS[name], panel, help) for name, help in helps.items()]
    left_out = {*but, *(flag.name for flag in flags)}
    for group in Group:  # --help shows each panel where its first flag stands
        for name, option in OPTIONS.items():
            if option.group is group and (group in wanted or name in wanted) and name not in left_out:
                flags.append(_parameter(option, group.value, _help(option, has_defaults)))

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        parameters = [parameter for parameter in signature.parameters.values() if parameter.name != "flags"] + flags
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return function

    return decorate


def _parameter(option: Option, panel: str, help: str) -> inspect.Parameter:
    kind: Any = list[str] if option.type.repeatable else str
    names = [option.flag]
    if isinstance(option.type, Switch):
        kind = bool
        names = [f"{option.flag}/{flag_of(option.opposite)}"]
    if option.short:
        names.append(option.short)
    declared = typer.Option(*names, help=help, metavar=option.type.metavar, rich_help_panel=panel, show_default=False)
    annotation = Annotated[kind | None, declared]
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _help(option: Option, has_defaults: bool) -> str:
    if option.type.repeatable:
        return f"{option.help} Repeatable."
    if option.default and (has_defaults or option.name in STATE):
        return f"{option.help} Default: {option.default}."
    return option.help


def given_alone(flags: Mapping[str, Any], urls: Sequence[str] = ()) -> Given:
    """The command line over the environment, with no config file."""
    given = from_arguments(flags, urls)
    if "auth" in flags and "auth" not in given.values:
        return given.over(from_arguments({"auth": os.environ.get("CRAWLER_AUTH") or None}))
    return given


def job_to_start(flags: Mapping[str, Any], urls: Sequence[str], from_config: Collection[str]) -> Job:
    return _job(given_alone(flags, urls), from_config, with_whole_config)


def job_of_stored_crawls(flags: Mapping[str, Any]) -> Job:
    from_config = flags.keys() & {"db", "keep_state", "proxy", "auth", "header"}
    return _job(given_alone(flags), from_config, with_state_and_credentials)


def _job(given: Given, from_config: Collection[str], combine: Combine) -> Job:
    path = Path(given.values.get("config", _DEFAULT_CONFIG))
    has_config = "config" in given.values or path.exists()
    return job_of(given, read_config(path, from_config) if has_config else None, combine)


def job_to_read(flags: Mapping[str, Any]) -> Job:
    """The job's crawls, or its audits if no crawl has a state file here."""
    crawls = job_of_stored_crawls(flags)
    if flags["db"] or _has_a_state(crawls):
        return crawls
    audits = job_of_stored_crawls({**flags, "db": AUDIT_DB})
    return audits if _has_a_state(audits) else crawls


def _has_a_state(job: Job) -> bool:
    every_options = (site.given.options() for site in job.sites)
    return any(options.keep_state or options.state_path.exists() for options in every_options)
