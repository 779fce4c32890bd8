"""The `crawler` command, and what its subcommands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from crawler.cli.console import show
from crawler.version import __version__

DEFAULT_DB = "crawl.db"


def examples(*lines: str) -> str:
    return "\n\n".join(["Examples:", *(f"  {line}" for line in lines)])


app = typer.Typer(
    name="crawler",
    help="Crawl a website and keep its XML sitemap up to date.",
    epilog=examples("crawler crawl https://example.com/", "crawler why /pricing", "crawler crawl --help"),
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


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


def state_path(given: dict[str, Any]) -> Path:
    return Path(given.pop("db") or DEFAULT_DB)
