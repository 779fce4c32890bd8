"""The `crawler` command, to which the modules beside this one add theirs.

Each command imports its own job as it runs, so that none waits for what only another needs.
"""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import typer
from typer.core import TyperCommand, TyperGroup

from crawler.cli.console import show
from crawler.version import __version__

Command = TypeVar("Command", bound=Callable[..., None])


def _simplify_help(parameters: list[Any]) -> None:
    """Typer would show Python's types, such as <bool>, and give opposites a column that leaves no room for the text."""
    for parameter in parameters:
        if parameter.param_type_name == "argument" or parameter.is_flag:
            parameter.display_type_rich = lambda ctx: None
        if parameter.secondary_opts:
            parameter.help += f" Opposite: {parameter.secondary_opts.pop()}."


def _show_help_flag_last(parameters: list[Any]) -> None:
    """Where it would have the first panel to itself."""
    *flags, help_flag = (parameter for parameter in parameters if parameter.param_type_name == "option")
    if all(flag.rich_help_panel for flag in flags):
        help_flag.rich_help_panel = flags[-1].rich_help_panel


class _Group(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _simplify_help(self.get_params(ctx))
        super().format_help(ctx, formatter)


class _Command(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _simplify_help(self.get_params(ctx))
        _show_help_flag_last(self.get_params(ctx))
        super().format_help(ctx, formatter)


def _examples(*lines: str) -> str:
    return "\n\n".join(["Examples:", *(f"  {line}" for line in lines)])


app = typer.Typer(
    name="crawler",
    cls=_Group,
    help=(
        "Crawl a website and keep its XML sitemap up to date.\n\n"
        "Start with `crawler crawl URL`. Most jobs need no flags but --output, --exclude, --rate and --time-limit."
    ),
    epilog=_examples(
        "crawler crawl https://example.com/",
        "crawler why /pricing",
        "crawler audit https://example.com/",
        "crawler crawl --help",
    ),
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def command(panel: str, *examples: str) -> Callable[[Command], Command]:
    return app.command(cls=_Command, rich_help_panel=panel, epilog=_examples(*examples))


def _show_version(wanted: bool) -> None:
    if wanted:
        show(f"sitemap-crawl {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    pass
