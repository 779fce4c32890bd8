"""What the user should hear about a crawl that did not go as they would expect."""

import shlex
from collections.abc import Iterator

from crawler.junk import limits
from crawler.junk.exclusions import cuts_off_pages
from crawler.listing import junk_rules, rules
from crawler.listing.entries import incomplete_videos
from crawler.listing.verdicts import Verdicts
from crawler.text import plural, tally
from crawler.urls.normalise import origin_of
from storage import queries

_SHOWN_TRAPS = 5


def warnings_about(verdicts: Verdicts) -> Iterator[str]:
    if not verdicts.crawl.finished:
        queued = plural(verdicts.count_by_reason()[rules.Queued.reason], "URL")
        yield f"The crawl is unfinished, with {queued} still queued. `crawler resume` continues it."
    if any(verdicts.left_out_by(junk_rules.PastLimit)):
        yield from _trap_warnings(verdicts)
    yield from start_page_warnings(verdicts)
    if verdicts.options.videos and (incomplete := sum(1 for _ in incomplete_videos(verdicts))):
        yield f"--videos leaves out {plural(incomplete, 'incomplete video')}. `crawler report` shows them."
    if failing := queries.count_failing(verdicts.db, verdicts.crawl.walk):
        pages = plural(sum(failing.values()), "page")
        yield f"{pages} failed temporarily ({tally(failing)}). `crawler resume` tries again."


def start_page_warnings(verdicts: Verdicts) -> Iterator[str]:
    home = verdicts.home_page()
    if home and home.facts.script_only and not verdicts.options.render:
        yield "The start page has scripts but no links. If scripts build this site, add --render."
    if home and home.links.nofollow and not home.links.followed:
        yield "Every link on the start page is nofollow. To follow them anyway, add --follow-nofollow."


def _trap_warnings(verdicts: Verdicts) -> Iterator[str]:
    found = limits.group_traps(queries.in_states(verdicts.db, limits.KINDS, verdicts.crawl.last_finished_walk))
    for trap in found[:_SHOWN_TRAPS]:
        advice = f"To keep out of it, add:  --exclude {shlex.quote(trap.pattern)}"
        if cuts_off_pages(verdicts.db, verdicts.crawl, trap.pattern, verdicts.is_listed):
            advice = "It is the only way to some listed pages, so do not exclude it. --include can keep it unlisted."
        yield (
            f"Trap: {trap.description}. {plural(trap.urls, 'URL')} not followed, such as:\n  {trap.example.path[:76]}\n"
            f"{advice}"
        )
    if len(found) > _SHOWN_TRAPS:
        yield f"`crawler report` names {plural(len(found) - _SHOWN_TRAPS, 'more trap')}."


def nothing_listable(verdicts: Verdicts) -> str:
    advice = " ".join(_ways_to_list_something(verdicts)) or "`crawler why /` tells more."
    return f"Nothing is listable ({tally(verdicts.count_by_reason())}), so no sitemap was written. {advice}"


def _ways_to_list_something(verdicts: Verdicts) -> Iterator[str]:
    left_out = verdicts.count_by_reason()
    if left_out[rules.Exclusion.reason]:
        yield "Check --include and --exclude."
    for rule in verdicts.count_by_rule():
        if rule.flag:
            yield f"For {rule.reason}, add {rule.flag}."
    if origin := _canonical_origin(verdicts):
        yield f"Pages name {origin} as canonical; if this site is published there, add --public-url {origin}"
    if set(left_out) == {rules.Redirect.reason}:
        yield "The start page redirects in a loop, perhaps only after --drop-query or --strip-param."


def _canonical_origin(verdicts: Verdicts) -> str | None:
    """The other site that a staging site's pages name."""
    for kind in (rules.Canonical, rules.Noindex):
        url_id = next(verdicts.left_out_by(kind), None)
        page = queries.page_by_id(verdicts.db, url_id) if url_id else None
        if page and isinstance(page.target, str):
            return origin_of(page.target)
    return None
