"""The lastmod that follows from an answer, if it turns out to be a change and if it does not."""

from crawler.content.blocks import NO_TEXT
from crawler.dates import format_time
from crawler.lastmod.comparison import Comparison
from crawler.parse.stated_dates import StatedDates
from storage.lastmod import DateSource, Lastmod, PendingChange, StatedDate
from storage.records import Page


def date_page(
    page: Page, previous: Page | None, comparison: Comparison, dates: StatedDates, seed_date: str | None
) -> tuple[Page, PendingChange | None]:
    """While a change is pending, the page keeps its old lastmod and snapshot, so a later answer can cancel it."""
    stated = _best(dates, seed_date)
    snapshot, differences = comparison
    if page.content and page.content.fingerprint == NO_TEXT:
        snapshot = snapshot._replace(digest=page.content.digest)
    page = page._replace(snapshot=snapshot)
    if previous is None or previous.content is None:
        return page._replace(lastmod=_noting(Lastmod(*stated) if stated else Lastmod(), stated, dates)), None
    before = previous.lastmod._replace(changed=False)
    if_unchanged = _noting(_with_first_date(before, stated), stated, dates)
    moved = stated if stated and _has_moved(stated, previous) else None
    certain_because = _why_certain(page, previous, moved) if moved else None
    # Even what does not count on this page may show what the template or the noise is on another.
    differs = any(kind.came_and_went or kind.noise or kind.stamps for kind in (differences.own, differences.listed))
    if not certain_because and not differs:
        return page._replace(lastmod=if_unchanged), None
    new = moved or StatedDate(format_time(page.check.at), DateSource.OBSERVED)
    if_changed = _noting(Lastmod(*new, changed=True, revision=before.revision + 1), stated, dates)
    change = PendingChange(differences, certain_because, snapshot, if_changed, if_unchanged)
    old_snapshot = previous.snapshot and previous.snapshot._replace(checksum=None)  # the facts are another answer's
    return page._replace(lastmod=before, snapshot=old_snapshot), change


def with_checksum(comparison: Comparison, checksum: int | None, dates: StatedDates) -> Comparison:
    """Notes the answer in its snapshot, unless the same answer could be read or compared in another way later."""
    snapshot, differences = comparison
    if dates.depend_on_the_time or differences.own.noise or differences.listed.noise:
        return comparison
    return Comparison(snapshot._replace(checksum=checksum, declared=dates.declared), differences)


def with_seed_date(page: Page, seed_date: str | None) -> Page:
    """For a page that answered 304."""
    return page._replace(lastmod=_with_first_date(page.lastmod, _best(StatedDates(), seed_date)))


def _best(dates: StatedDates, seed_date: str | None) -> StatedDate | None:
    if dates.declared:
        return dates.declared
    if seed_date:
        return StatedDate(seed_date, DateSource.SITEMAP)
    return StatedDate(dates.header, DateSource.HEADER) if dates.header else None


def _with_first_date(lastmod: Lastmod, stated: StatedDate | None) -> Lastmod:
    """A page's first date is no change. A Last-Modified that turns up later is not taken, as a deployment sets it."""
    if lastmod.date or stated is None or stated.source is DateSource.HEADER:
        return lastmod
    return lastmod._replace(date=stated.date, source=stated.source, stated=None)


def _noting(lastmod: Lastmod, stated: StatedDate | None, dates: StatedDates) -> Lastmod:
    """The lastmod with the dates that this answer states, so that they are no news next time."""
    other_date = stated.date if stated and stated.date != lastmod.date else None
    return lastmod._replace(stated=other_date, doubted=dates.doubted)


def _has_moved(stated: StatedDate, previous: Page) -> bool:
    before = previous.lastmod
    if stated.date == (before.stated or before.date):
        return False
    if stated.date == before.doubted and before.changed:  # that edit has been dated
        return False
    if stated.source is DateSource.SITEMAP:  # it may lag behind the site, or be our own last sitemap
        return stated.date > (before.date or "") and stated.date >= format_time(previous.check.at)[:10]
    return stated.date > (before.date or "") or stated.source is before.source  # a source may correct itself


def _why_certain(page: Page, previous: Page, moved: StatedDate) -> str | None:
    """The evidence in words, if a date that has moved is enough to show a change."""
    if moved.source.is_declared:
        return "The page declared a new date." if _is_a_new_declaration(moved.date, page, previous) else None
    if page.content is None or page.content.fingerprint != NO_TEXT:
        return None
    if page.content.digest is None:
        return "The document has a new date."
    if previous.snapshot is None or previous.snapshot.digest in (None, page.content.digest):
        return None
    return "The page has no text to compare, but it has other bytes and a new date."


def _is_a_new_declaration(date: str, page: Page, previous: Page) -> bool:
    """Neither the page's first date counts, nor an old one that other options or a new parser have uncovered."""
    if page.snapshot and previous.snapshot and page.snapshot.rules == previous.snapshot.rules:
        return previous.lastmod.date is not None
    return date > format_time(previous.history.fetched_at)
