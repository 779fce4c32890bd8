"""Every option's flag, once, for the commands that share it. A flag that is not given arrives as None.

Numbers arrive as text, as `crawler.config.options` checks every value.
"""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import typer

from crawler.config.options import flag

Command = TypeVar("Command", bound=Callable[..., None])

_TEXTS = list[str]

# By help panel: name, type, what the value is called, help, and any short form.
_PANELS: dict[str, list[tuple[Any, ...]]] = {
    "State": [
        ("db", str, "PATH", "The state file. Default: crawl.db."),
        ("fresh", bool, "", "Discard the stored crawl and start over."),
        ("time_limit", str, "TIME", "Pause after this long: 90s, 30m, 2h."),
        ("recheck_after", str, "TIME", "In a refresh, skip pages checked more recently than this: 7d."),
    ],
    "What is crawled": [
        ("depth", str, "N", "Levels to crawl; the start page is level 1.", "-d"),
        ("max_pages", str, "N", "Finish once N pages are listable."),
        ("exclude", _TEXTS, "RE", "Neither fetch nor list URLs that match. Repeatable."),
        ("no_parent", bool, "", "Stay under the start URL's folder."),
        ("strip_param", _TEXTS, "NAME", "Remove this query parameter. Repeatable."),
        ("drop_query", bool, "", "Remove every query."),
        ("follow_nofollow", bool, "", "Follow and count nofollow links."),
        ("ignore_robots", bool, "", "Do not read robots.txt."),
        ("from_sitemap", str, "FILE|URL", "Also start from this sitemap's URLs."),
    ],
    "What is listed": [
        ("include", _TEXTS, "RE", "List only URLs that match. Repeatable."),
        ("ignore_noindex", bool, "", "List noindex pages, as for a staging site."),
        ("documents", bool, "", "List PDF and office files too."),
        ("images", bool, "", "Add each page's images."),
        ("public_url", str, "URL", "Where the crawled site's root is published."),
    ],
    "Speed": [
        ("workers", str, "N", "Requests at once. Default: 8.", "-w"),
        ("rate", str, "N", "Requests a second at most."),
        ("max_page_size", str, "MB", "Largest decoded body. Default: 32."),
        ("render", bool, "", "Read pages as Chromium renders them."),
        ("cluster", str, "ADDRESS", "Visit pages on this Dask scheduler's workers; none for here."),
    ],
    "Connection": [
        ("timeout", str, "S", "Deadline for a whole request. Default: 30."),
        ("retries", str, "N", "Extra tries after a temporary failure. Default: 3."),
        ("user_agent", str, "TEXT", "The User-Agent to send."),
        ("proxy", str, "URL", "An HTTP or HTTPS proxy."),
        ("ca_bundle", str, "PATH", "Trust the certificate authorities in this file."),
        ("insecure", bool, "", "Do not check TLS certificates.", "-k"),
    ],
    "Credentials (never stored)": [
        ("auth", str, "USER:PASS", "Basic authentication; or set CRAWLER_AUTH."),
        ("header", _TEXTS, "TEXT", "'Name: value', or @FILE. Repeatable.", "-H"),
    ],
    "Output": [
        ("output", str, "PATH", "Ends in .xml, .txt or .gz; - is standard output. Default: sitemap.xml.", "-o"),
        ("gzip", bool, "", "Compress every file and add .gz."),
        ("urls_per_file", str, "N", "Split past N URLs. Default: 50000."),
        ("no_split", bool, "", "One file, whatever its size."),
        ("index_base_url", str, "URL", "Where the parts are served. Default: the site's root."),
        ("no_priority", bool, "", "Leave out priority."),
        ("no_lastmod", bool, "", "Leave out lastmod."),
    ],
    "Guard": [
        ("max_shrink", str, "PCT", "Keep the old sitemap if more of it would vanish. Default: 10."),
        ("force", bool, "", "Publish whatever the guard says."),
    ],
    "Messages": [
        ("quiet", bool, "", "Only warnings and errors.", "-q"),
        ("verbose", bool, "", "A line for each URL.", "-v"),
    ],
}


def takes(*wanted: str, but: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Gives a command that takes `**given` the flags of these panels, and these single flags."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        parameters = [parameter for parameter in signature.parameters.values() if parameter.name != "given"]
        for panel, flags in _PANELS.items():
            for name, kind, value, text, *short in flags:
                if (panel in wanted or name in wanted) and name not in but:
                    option = typer.Option(
                        *short, flag(name), help=text, metavar=value or " ", rich_help_panel=panel, show_default=False
                    )
                    annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
                    parameters.append(
                        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
                    )
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate


EVERY_PANEL = tuple(_PANELS)
