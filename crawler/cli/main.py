"""Runs a command line. Every way that it can fail becomes a sentence and an exit code."""

import io
import os
import sys
import warnings

import typer

from crawler.cli import crawling, files, reports  # noqa: F401 - they add the commands
from crawler.cli.app import app
from crawler.cli.console import say
from crawler.errors import CrawlError, CrawlPaused, PublishRefused, UsageError, shortages_explained
from crawler.urls.normalise import without_credentials


def run(arguments: list[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    warnings.showwarning = _show_warning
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
        return _complain_of_usage(error)
    except CrawlPaused as error:
        say(str(error), "yellow", "Paused: ")
        return error.exit_code
    except PublishRefused as error:
        say(str(error), "yellow")
        return error.exit_code
    except (CrawlError, UsageError) as error:
        say(str(error), "bold red", "Error: ")
        return error.exit_code
    except OSError as error:
        say(f"Cannot write the output: {error.strerror or error}.", "bold red", "Error: ")
        return 1
    return 0


def _show_warning(message: Warning | str, *place: object, **details: object) -> None:
    say(str(message), "yellow", "Warning: ")


def _complain_of_usage(error: typer.TyperException) -> int:
    context = getattr(error, "ctx", None)
    command = context.command_path if context else "crawler"
    words = [without_credentials(word) if "://" in word else word for word in error.format_message().split()]
    message = " ".join(words).rstrip(".")
    say(f"{message}. See `{command} --help`.", "bold red", "Error: ")
    return UsageError.exit_code
