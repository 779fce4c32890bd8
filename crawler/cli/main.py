"""The `crawler` command itself. Every way that a command line can fail becomes a sentence and an exit code."""

import io
import os
import sys
import warnings
from typing import Annotated

import typer
from typer.core import TyperGroup

from crawler.cli import crawling, files, moves, reports  # noqa: F401 - they add the commands
from crawler.cli.console import say_error, show, warn
from crawler.cli.flags import PlainHelp, app, epilog
from crawler.errors import CrawlError, UsageError, shortages_explained
from crawler.urls.normalise import without_credentials
from crawler.version import __version__

_EXAMPLES = epilog(
    "crawler crawl https://example.com/", "crawler why /pricing", "crawler audit example.com", "crawler crawl --help"
)


class _Group(TyperGroup, PlainHelp):
    pass


@app.callback(cls=_Group, epilog=_EXAMPLES, invoke_without_command=True)
def _root(version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False) -> None:
    """Crawl a website and keep its XML sitemap up to date.

    Start with `crawler crawl URL`. Most jobs need no flags but --output, --exclude, --rate and --budget.
    """
    if version:
        show(f"sitemap-crawl {__version__}")
        raise typer.Exit


def run(arguments: list[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    warnings.showwarning = lambda message, *_, **__: warn(str(message))
    command = typer.main.get_command(app)
    if "_CRAWLER_COMPLETE" in os.environ:
        command.main(prog_name="crawler")  # answers the shell, and exits
    try:
        with (
            shortages_explained("raise the limit and run the command again"),
            command.make_context("crawler", arguments or ["--help"]) as context,
        ):
            command.invoke(context)
        sys.stdout.flush()
    except typer.Exit as exit:
        return exit.exit_code
    except typer.TyperException as error:
        say_error(_complaint(error))
        return UsageError.exit_code
    except (CrawlError, UsageError) as error:
        say_error(error)
        return error.exit_code
    except OSError as error:
        say_error(f"Cannot write the output: {error.strerror or error}.")
        return 1
    return 0


def _complaint(error: typer.TyperException) -> str:
    context = getattr(error, "ctx", None)
    words = [without_credentials(word) if "://" in word else word for word in error.format_message().split()]
    return f"{' '.join(words).rstrip('.')}. See `{context.command_path if context else 'crawler'} --help`."
