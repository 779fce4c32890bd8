"""What the user should hear about a crawl that did not go as they would expect."""

import shlex
from collections.abc import Iterator

from crawler.config.options import Options
from crawler.listing.verdicts import Verdicts
from crawler.reasons import REMEDIES, Reason
from crawler.text import plural, tally
from crawler.urls.normalise import origin_of
from crawler.urls.traps import name_traps
from storage import queries
from storage.database import Database
from storage.records import Crawl

_SHOWN_TRAPS = 5


def warnings_about(db: Database, crawl: Crawl, options: Options, verdicts: Verdicts) -> Iterator[str]:
    left_out = verdicts.left_out()
    if not crawl.finished:
        yield (
            f"The crawl is unfinished, with {plural(left_out.get(Reason.QUEUED, 0), 'URL')} still queued. "
            "`crawler resume` continues it."
        )
    if Reason.TRAP in left_out:
        traps = name_traps(queries.trapped(db, crawl.live_walk))
        for trap in traps[:_SHOWN_TRAPS]:
            yield (
                f"Trap: {trap.description}. {plural(trap.urls, 'URL')} not followed, such as:\n  {trap.example[:76]}\n"
                f"To keep out of it, add:  --exclude {shlex.quote(trap.pattern)}"
            )
        if len(traps) > _SHOWN_TRAPS:
            yield f"`crawler report` names {plural(len(traps) - _SHOWN_TRAPS, 'more trap')}."
    home = queries.page_by_id(db, verdicts.home) if verdicts.home else None
    if home and home.script_only and not options.render:
        yield "The start page has scripts but no links. If scripts build this site, crawl it with --render."
    if home and home.nofollow and not home.links:
        yield "Every link on the start page is nofollow. To follow them anyway, add --follow-nofollow."
    if failing := queries.count_failing(db, crawl.walk):
        yield (
            f"{plural(sum(failing.values()), 'page')} failed temporarily ({tally(failing)}). "
            "`crawler resume` tries again."
        )


def nothing_listable(db: Database, verdicts: Verdicts) -> str:
    """The commonest reason, and the flag for each reason that has one."""
    left_out = verdicts.left_out()
    advice = [
        f"For {reason}, add {REMEDIES[reason]}." for reason in (Reason.NOINDEX, Reason.ROBOTS) if reason in left_out
    ]
    for reason in (Reason.CANONICAL, Reason.NOINDEX):
        page = queries.page_by_id(db, next(verdicts.with_reason(reason), 0))
        if page and page.elsewhere:
            origin = origin_of(page.elsewhere)
            advice.append(
                f"Pages name {origin} as canonical; if this site is published there, add --public-url {origin}"
            )
            break
    if set(left_out) == {Reason.REDIRECT}:
        advice.append("The start page redirects in a loop, perhaps only after --drop-query or --strip-param.")
    if Reason.EXCLUDED in left_out:
        advice.insert(0, "Check --include and --exclude.")
    return " ".join(
        [
            f"Nothing is listable ({tally(left_out)}), so no sitemap was written.",
            *(advice or ["`crawler why /` tells more."]),
        ]
    )
