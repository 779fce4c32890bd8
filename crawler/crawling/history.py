"""What a page keeps from its previous fetch: its dates, its times, and grace."""

from crawler.dates import DAY, MAX_SECONDS_AHEAD, date_or_none, format_time, is_in_the_future, to_seconds
from storage.lastmod import DateSource, Lastmod
from storage.records import Answer, Check, Failure, History, Outcome, Page

GRACE_SECONDS = 7 * DAY


def keep_dates(page: Page, previous: Page | None) -> Page:
    """For an answer without content, in case the page comes back."""
    if previous is None or previous.content is None:
        return page
    content = previous.content._replace(digest=None)
    return page._replace(content=content, lastmod=previous.lastmod._replace(changed=False), snapshot=previous.snapshot)


def after_not_modified(previous: Page, check: Check, first_run: int) -> Page:
    lastmod = previous.lastmod._replace(changed=False)
    snapshot = previous.snapshot and previous.snapshot._replace(crawl=first_run)
    return previous._replace(check=check, failure=None, lastmod=lastmod, snapshot=snapshot)


def with_times(page: Page, previous: Page | None, *, is_published: bool = False, is_edited: bool = False) -> Page:
    """For an answer in full. A first answer counts as a change only if it may be a bad night's.

    An error may be. Once the site `is_published`, so may a noindex or a lack of links.
    """
    now = page.check.at
    if previous is None:
        has_new_outcome = not page.has_worked or (is_published and page.facts.noindex is not None)
        has_changed = is_published and not page.links.followed
    else:
        has_new_outcome = _has_another_outcome(page, previous)
        has_changed = is_edited or page.links != previous.links
    if has_new_outcome:
        return page._replace(history=History(now, now, now))
    times = previous.history if previous else History()
    return page._replace(history=times._replace(fetched_at=now, changed_at=now if has_changed else times.changed_at))


def _has_another_outcome(page: Page, previous: Page) -> bool:
    """Whether what decides the page's listing has changed. Losing most links counts, as on a maintenance page."""
    if (page.answer.outcome, page.target) != (previous.answer.outcome, previous.target):
        return True
    has_lost_links = bool(previous.links.followed) and 2 * len(page.links.followed) <= len(previous.links.followed)
    return has_lost_links or (page.facts.noindex is None) != (previous.facts.noindex is None)


def after_temporary_failure(page: Page, previous: Page | None, previous_is_usable: bool, first_run: int) -> Page:
    """The failed `page`; or the last good answer, while that may still stand in for it."""
    since = previous.failure.since if previous and previous.failure else page.check.at
    is_broken_link = previous is not None and _is_server_error(page.answer) and _has_always_failed(previous, first_run)
    failure = Failure(since, page.answer.outcome, page.answer.detail, is_broken_link)
    if previous and previous_is_usable and previous.has_worked and page.check.at - since < GRACE_SECONDS:
        check = previous.check._replace(walk=page.check.walk, run=page.check.run)
        return previous._replace(check=check, failure=failure)
    return keep_dates(with_times(page, previous), previous)._replace(failure=failure)


def carried_into_crawl(page: Page, first_run: int) -> Page:
    """A stored failure is a broken link until its retry says otherwise, as there may never be time for that."""
    if page.failure and _has_always_failed(page, first_run):
        return page._replace(failure=page.failure._replace(is_broken_link=True))
    return page


def _has_always_failed(page: Page, first_run: int) -> bool:
    """Whether the URL has never worked, and failed in an earlier crawl than the one that began with `first_run`."""
    if page.failure is None or page.content is not None or not _is_server_error(page.answer):
        return False
    return page.failure.is_broken_link or page.check.run < first_run


def _is_server_error(answer: Answer) -> bool:
    """A 5xx, or no answer."""
    return answer.outcome is not Outcome.BLOCKED and (answer.status is None or answer.status >= 500)


def without_future_date(page: Page, now: int, server_date: str | None) -> Page:
    """A lastmod that a wrong clock put in the future is void, unless the server's clock agrees with it.

    Then the wrong clock is tonight's, and a true date that could not be found out again would be lost.
    """
    lastmod = page.lastmod
    if not _is_void(lastmod, now):
        return page
    if (server_time := date_or_none(server_date)) and not _is_void(lastmod, to_seconds(server_time)):
        return page
    kept = lastmod._replace(date=format_time(now)) if lastmod.source is DateSource.OBSERVED else Lastmod()
    return page._replace(lastmod=kept._replace(revision=lastmod.revision + 1))


def _is_void(lastmod: Lastmod, now: float) -> bool:
    if lastmod.date is None:
        return False
    if lastmod.source is DateSource.OBSERVED:
        return is_in_the_future(to_seconds(lastmod.date), now)
    return to_seconds(lastmod.date) > now + MAX_SECONDS_AHEAD
