"""The commands that crawl, or write a sitemap from a crawl."""

from typing import Annotated, Any

import typer

from crawler.cli.app import command
from crawler.cli.flags import STATE, given_for_job, given_for_stored_crawl, stored_defaults, takes
from crawler.config.model import Group
from crawler.config.options import AUDIT_DB, AUDIT_OPTIONS, CRAWL_OPTIONS

PANEL = "Crawl"


@command(
    PANEL,
    "crawler crawl https://example.com/",
    "crawler crawl example.com -o public/sitemap.xml --exclude /cart/ --rate 5",
    "crawler crawl example.com/docs/ --no-parent --time-limit 2h",
    "crawler crawl http://localhost:8000/ --public-url https://example.com",
    "crawler crawl --config site/crawler.toml",
)
@takes(*CRAWL_OPTIONS, first_panel=True)
def crawl(
    urls: Annotated[
        list[str] | None,
        typer.Argument(metavar="URL", help="Where to start: one URL, or several of one site. Default: the config's."),
    ] = None,
    **flags: Any,
) -> None:
    """Bring a site's sitemap up to date: start a crawl, continue it, or refresh it."""
    from crawler.cli.jobs import run_crawl

    run_crawl(given_for_job(flags, urls or (), CRAWL_OPTIONS), flags)


@command(
    PANEL,
    "crawler audit https://example.com/",
    "crawler audit https://example.com/sitemap.xml --entries-only",
    "crawler report --db audit.db",
)
@takes(*AUDIT_OPTIONS, first_panel=True, db=AUDIT_DB)
def audit(
    urls: Annotated[
        list[str] | None,
        typer.Argument(metavar="URL", help="A site, or its sitemap, or both. Default: the config's."),
    ] = None,
    **flags: Any,
) -> None:
    """Find what is wrong in a site's own sitemap, and what is missing. Exits 1 if there is an error."""
    from crawler.cli.jobs import run_audit

    given = given_for_job(flags, urls or (), AUDIT_OPTIONS.keys() - {"db"})  # the config's state file is the crawl's
    run_audit(given, flags | {"db": flags["db"] or AUDIT_DB})


@command(PANEL, "crawler resume", "crawler resume --depth 5")
@takes(*Group, but=("fresh",), **stored_defaults())
def resume(**flags: Any) -> None:
    """Continue with the stored options, and retry pages that failed temporarily."""
    from crawler.cli.jobs import run_resume

    run_resume(given_for_stored_crawl(flags), flags)


@command(PANEL, "crawler finalize --gzip", "crawler finalize --include /blog/ -o blog.xml")
@takes(
    *STATE,
    "exclude",
    Group.LISTED,
    Group.OUTPUT,
    Group.GUARD,
    Group.MESSAGES,
    but=("ignore_content",),
    **stored_defaults(),
)
def finalize(**flags: Any) -> None:
    """Write the sitemap from the state file, with no network. Flags apply to this run only."""
    from crawler.cli.jobs import run_finalize

    run_finalize(given_for_stored_crawl(flags))
