"""The lastmod that follows from an answer, if it turns out to be a change and if it does not."""

from crawler.dates import format_time
from crawler.lastmod.comparison import Comparison
from crawler.parse.blocks import NO_TEXT
from crawler.parse.stated_dates import StatedDate, StatedDates
from storage.differences import Difference, NewBlock, PendingChange
from storage.records import DateSource, Lastmod, Page

# Stands for whatever came on a page that has no snapshot, so that the template's rule holds for that too.
UNKNOWN_BLOCK = NewBlock(0)


def date_page(
    page: Page, previous: Page | None, comparison: Comparison, dates: StatedDates, seed_date: str | None
) -> tuple[Page, PendingChange | None]:
    """While a change is pending, the page keeps its old lastmod and snapshot. So a bad night that is undone is none."""
    stated = _best(dates, seed_date)
    snapshot = comparison.snapshot
    if page.content and page.content.fingerprint == NO_TEXT:
        snapshot = snapshot._replace(digest=page.content.digest)
    page = page._replace(snapshot=snapshot)
    if previous is None or previous.content is None:
        first = Lastmod(*stated) if stated else Lastmod()
        return page._replace(lastmod=first._replace(doubted=dates.doubted)), None
    before = previous.lastmod._replace(changed=False)
    moved = stated if stated and _has_moved(stated, before) else None
    certain_because = _why_certain(page, previous, moved)
    own = Difference(came=(UNKNOWN_BLOCK,)) if _differs_without_snapshot(page, previous) else comparison.own
    if_unchanged = _noting(_if_unchanged(before, stated), stated, dates.doubted)
    if not (certain_because or _has_news(own) or _has_news(comparison.listed)):
        return page._replace(lastmod=if_unchanged), None
    new = moved or StatedDate(format_time(page.check.at), DateSource.OBSERVED)
    if_changed = _noting(Lastmod(*new, changed=True, revision=before.revision + 1), stated, dates.doubted)
    change = PendingChange(
        own, comparison.listed, comparison.lists_count, certain_because, snapshot, if_changed, if_unchanged
    )
    return page._replace(lastmod=before, snapshot=previous.snapshot), change


def may_be_a_change(change: PendingChange | None) -> bool:
    if change is None:
        return False
    counted = [change.own, change.listed] if change.lists_count else [change.own]
    return bool(change.certain_because) or any(kind.came or kind.went for kind in counted)


def with_seed_date(page: Page, seed_date: str | None) -> Page:
    """For a page that answered 304."""
    if page.lastmod.date or not seed_date:
        return page
    return page._replace(lastmod=page.lastmod._replace(date=seed_date, source=DateSource.SITEMAP, stated=None))


def _best(dates: StatedDates, seed_date: str | None) -> StatedDate | None:
    if dates.declared:
        return dates.declared
    if seed_date:
        return StatedDate(seed_date, DateSource.SITEMAP)
    return StatedDate(dates.header, DateSource.HEADER) if dates.header else None


def _is_declared(stated: StatedDate) -> bool:
    return stated.source not in (DateSource.SITEMAP, DateSource.HEADER)


def _has_moved(stated: StatedDate, before: Lastmod) -> bool:
    if stated.source is DateSource.SITEMAP and stated.date <= (before.date or ""):  # it may be our own last sitemap
        return False
    return stated.date not in (before.stated or before.date, before.doubted)


def _why_certain(page: Page, previous: Page, moved: StatedDate | None) -> str | None:
    if moved is None or page.content is None:
        return None
    if _is_declared(moved):
        return "The page declared a new date." if _is_a_new_declaration(moved.date, previous) else None
    if moved.source is DateSource.SITEMAP and previous.lastmod.date is None:
        return None
    if page.content.digest is None:
        return "The document has a new date."
    digest_before = previous.snapshot.digest if previous.snapshot else previous.content and previous.content.digest
    if page.content.fingerprint == NO_TEXT and digest_before not in (None, page.content.digest):
        return "The page has no text to compare, but it has other bytes and a new date."
    return None


def _is_a_new_declaration(date: str, previous: Page) -> bool:
    """And not one that is only now being made, or being read."""
    if previous.snapshot is None:
        return date > format_time(previous.history.fetched_at)
    return previous.lastmod.date is not None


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


def _has_news(difference: Difference) -> bool:
    return bool(difference.came or difference.went or difference.noise or difference.stamps)


def _if_unchanged(before: Lastmod, stated: StatedDate | None) -> Lastmod:
    """A date may still be the page's first. Last-Modified is not taken for that, as a deployment moves it."""
    if stated is None or stated.source is DateSource.HEADER:
        return before
    has_proved_true = stated.date == before.doubted and stated.date > (before.date or "")
    if before.date is None or has_proved_true:
        return before._replace(date=stated.date, source=stated.source)
    return before


def _noting(lastmod: Lastmod, stated: StatedDate | None, doubted: str | None) -> Lastmod:
    """With what tonight's answer says, so that the same is no news next time."""
    other_date = stated.date if stated and stated.date != lastmod.date else None
    return lastmod._replace(stated=other_date, doubted=doubted)
