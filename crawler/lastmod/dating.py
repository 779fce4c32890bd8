"""The lastmod that follows from an answer, if it turns out to be a change and if it does not."""

from crawler.content.blocks import NO_TEXT
from crawler.dates import format_time
from crawler.lastmod.comparison import Comparison
from crawler.parse.stated_dates import StatedDate, StatedDates
from storage.lastmod import DateSource, Difference, Differences, Lastmod, NewBlock, PendingChange
from storage.records import Page

# Stands for whatever came on a page that has no snapshot, so that the template's rule holds for that too.
UNKNOWN_BLOCK = NewBlock(0)


def date_page(
    page: Page, previous: Page | None, comparison: Comparison, dates: StatedDates, seed_date: str | None
) -> tuple[Page, PendingChange | None]:
    """While a change is pending, the page keeps its old lastmod and snapshot. So a bad night that is undone is none."""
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
    if _differs_without_snapshot(page, previous):
        differences = Differences(Difference(came=(UNKNOWN_BLOCK,)))
    if not certain_because and not differences.tells_of_the_site:
        return page._replace(lastmod=if_unchanged), None
    new = moved or StatedDate(format_time(page.check.at), DateSource.OBSERVED)
    if_changed = _noting(Lastmod(*new, changed=True, revision=before.revision + 1), stated, dates)
    change = PendingChange(differences, certain_because, snapshot, if_changed, if_unchanged)
    return page._replace(lastmod=before, snapshot=previous.snapshot), change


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
    """That is no change. A Last-Modified that turns up later is not taken, as a deployment sets it."""
    if lastmod.date or stated is None or stated.source is DateSource.HEADER:
        return lastmod
    return lastmod._replace(date=stated.date, source=stated.source, stated=None)


def _noting(lastmod: Lastmod, stated: StatedDate | None, dates: StatedDates) -> Lastmod:
    """With what this answer says, so that the same is no news next time."""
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
    """Where a date that has moved is evidence enough."""
    if moved.source not in (DateSource.SITEMAP, DateSource.HEADER):
        return "The page declared a new date." if _is_a_new_declaration(moved.date, page, previous) else None
    if page.content is None or page.content.fingerprint != NO_TEXT:
        return None
    if page.content.digest is None:
        return "The document has a new date."
    digest_before = previous.snapshot.digest if previous.snapshot else previous.content and previous.content.digest
    if digest_before in (None, page.content.digest):
        return None
    return "The page has no text to compare, but it has other bytes and a new date."


def _is_a_new_declaration(date: str, page: Page, previous: Page) -> bool:
    """And not the page's first, or one that is only now being read."""
    if page.snapshot and previous.snapshot and page.snapshot.rules == previous.snapshot.rules:
        return previous.lastmod.date is not None
    return date > format_time(previous.history.fetched_at)


def _differs_without_snapshot(page: Page, previous: Page) -> bool:
    """Format 1 read a page in another way, so the answer has to show a change of its own."""
    if previous.snapshot or not page.content or not previous.content:
        return False
    if previous.content.parser_version == page.content.parser_version:  # then the last answer did, and is pending
        return True
    if page.content.rendered != previous.content.rendered or page.content.fingerprint == previous.content.fingerprint:
        return False
    if page.validators.last_modified != previous.validators.last_modified:
        return True
    return page.answer.size != previous.answer.size or page.validators.etag != previous.validators.etag
