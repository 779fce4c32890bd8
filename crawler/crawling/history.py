"""What a page keeps from its previous fetch: a lastmod that follows the content, and grace when it fails."""

from crawler.dates import format_time
from crawler.parse.fingerprint import NO_TEXT
from storage.records import Check, Content, DateSource, Failure, Lastmod, Page, Validators

GRACE_SECONDS = 7 * 86_400


def derive_lastmod(page: Page, previous: Page | None, declared_date: str | None, header_date: str | None) -> Lastmod:
    stated = _stated(declared_date, header_date)
    if previous is None or previous.content is None:
        return stated
    before = previous.lastmod
    date_moved = stated.date is not None and stated.date != (before.stated or before.date)
    changed = _has_changed(page, previous, date_moved=date_moved)
    if date_moved and (declared_date or changed):
        return stated._replace(changed=True, revision=before.revision + 1)
    if changed:
        lastmod = Lastmod(format_time(page.check.at), DateSource.OBSERVED, changed=True, revision=before.revision + 1)
    else:
        lastmod = before._replace(changed=False)
    return lastmod._replace(stated=stated.date if stated.date != lastmod.date else None)


def _stated(declared_date: str | None, header_date: str | None) -> Lastmod:
    if declared_date:
        return Lastmod(declared_date, DateSource.DECLARED)
    if header_date:
        return Lastmod(header_date, DateSource.HEADER)
    return Lastmod()


def _has_changed(page: Page, previous: Page, *, date_moved: bool) -> bool:
    now = page.content
    before = previous.content
    if now is None or before is None or not _are_comparable(now, before):
        return date_moved
    if now.fingerprint == NO_TEXT and before.fingerprint == NO_TEXT:
        return date_moved and now.digest != before.digest
    if now.fingerprint == before.fingerprint:
        return False
    if now.parser_version == before.parser_version:
        return True
    # Another parser may find other text in the same bytes, so the answer has to show a change of its own.
    return date_moved or page.answer.size != previous.answer.size or page.validators.etag != previous.validators.etag


def _are_comparable(now: Content, before: Content) -> bool:
    is_document = now.digest is None  # of which only the date is known
    return not is_document and now.rendered == before.rendered


def keep_dates(page: Page, previous: Page | None) -> Page:
    """For an answer without content, in case the page comes back."""
    if previous is None or previous.content is None:
        return page
    content = previous.content._replace(digest=None)
    return page._replace(content=content, lastmod=previous.lastmod._replace(changed=False))


def after_not_modified(previous: Page, check: Check, validators: Validators) -> Page:
    return previous._replace(
        check=check,
        failure=None,
        validators=previous.validators._replace(etag=validators.etag or previous.validators.etag),
        lastmod=previous.lastmod._replace(changed=False),
    )


def after_temporary_failure(page: Page, previous: Page | None, *, previous_is_usable: bool) -> Page:
    """The failed `page`; or the last good answer, while that may still stand in for it."""
    since = previous.failure.since if previous and previous.failure else page.check.at
    failure = Failure(since, page.answer.outcome, page.answer.detail)
    if previous and previous_is_usable and previous.has_worked and page.check.at - since < GRACE_SECONDS:
        check = previous.check._replace(walk=page.check.walk, run=page.check.run)
        return previous._replace(check=check, failure=failure)
    return keep_dates(page, previous)._replace(failure=failure)
