"""What an earlier night means for tonight's answer: a lastmod that follows the content, and grace for failures."""

from crawler.dates import format_time
from storage.records import FAILURES, Page

GRACE_SECONDS = 7 * 86_400

DECLARED, HEADER, OBSERVED = "declared", "header", "observed"


def has_worked(page: Page | None) -> bool:
    return page is not None and page.outcome not in FAILURES


def dated(page: Page, previous: Page | None, declared: str | None, modified: str | None) -> Page:
    """`page` with its lastmod, from the date it declares, its Last-Modified, and what it held before."""
    stated, source = declared or modified, DECLARED if declared else HEADER if modified else None
    lastmod, changed = stated, False
    if previous and (previous.fingerprint is not None or previous.lastmod):
        moved = stated is not None and stated != (previous.stated or previous.lastmod)
        if (
            page.digest is None or page.reading % 2 != previous.reading % 2
        ):  # a document, of which only the date is known
            changed = moved
        elif page.fingerprint or previous.fingerprint:
            changed = page.fingerprint != previous.fingerprint
        else:  # a page without text
            changed = moved and page.digest != previous.digest
        if moved and (declared or changed):
            changed = True
        elif changed:
            lastmod, source = format_time(page.checked_at), OBSERVED
        else:
            lastmod, source = previous.lastmod, previous.lastmod_source
    return page._replace(
        stated=stated if stated != lastmod else None,
        lastmod=lastmod,
        lastmod_source=source,
        changed=changed,
        revision=(previous.revision if previous else 0) + changed,
    )


def with_past(page: Page, previous: Page | None) -> Page:
    """An answer without content, which keeps the dates in case the page comes back."""
    if previous is None:
        return page
    kept = ("fingerprint", "stated", "lastmod", "lastmod_source", "revision")
    return page._replace(**{name: getattr(previous, name) for name in kept})


def failing(page: Page, previous: Page | None, usable: bool) -> Page:
    """A temporary failure, or the last good outcome while that may still stand in for it."""
    since = (previous and previous.failing_since) or page.checked_at
    if previous and usable and has_worked(previous) and page.checked_at - since < GRACE_SECONDS:
        failure = f"{page.outcome}: {page.detail}"
        return previous._replace(walk=page.walk, run=page.run, failing_since=since, failure=failure)
    return with_past(page, previous)._replace(failing_since=since)
