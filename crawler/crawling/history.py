"""What a page keeps from its previous fetch: its dates, its times, and grace."""

from crawler.dates import MAX_SECONDS_AHEAD, date_or_none, format_time, is_in_the_future, to_seconds
from storage.lastmod import DateSource, Lastmod
from storage.records import Answer, Check, Failure, History, Outcome, Page, Target

GRACE_SECONDS = 7 * 86_400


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


def derive_history(page: Page, previous: Page | None, *, has_other_content: bool = False) -> History:
    """For an answer in full. A first answer is a change only if it is an error, which may be a bad night's."""
    now = page.check.at
    if previous is None:
        return History(now) if page.has_worked else History(now, now, now)
    if _outcome_of(page) != _outcome_of(previous) or _lost_most_links(page, previous):
        return History(now, now, now)
    if has_other_content or page.links != previous.links:
        return previous.history._replace(fetched_at=now, changed_at=now)
    return previous.history._replace(fetched_at=now)


def history_of_new_page(page: Page) -> History:
    """For a URL that a refresh found, and that may have come with a bad release."""
    now = page.check.at
    if page.facts.noindex is not None or not page.has_worked:
        return History(now, now, now)
    return History(now) if page.links.followed else History(now, changed_at=now)


def _outcome_of(page: Page) -> tuple[Outcome, Target | None, bool]:
    """What decides whether the page is listed."""
    return page.answer.outcome, page.target, page.facts.noindex is not None


def _lost_most_links(page: Page, previous: Page) -> bool:
    """As when a maintenance page takes its place."""
    before = len(previous.links.followed)
    return before > 0 and len(page.links.followed) <= before / 2


def after_temporary_failure(page: Page, previous: Page | None, *, previous_is_usable: bool, first_run: int) -> Page:
    """The failed `page`; or the last good answer, while that may still stand in for it."""
    since = previous.failure.since if previous and previous.failure else page.check.at
    failure = Failure(since, page.answer.outcome, page.answer.detail, _is_broken_link(page, previous, first_run))
    if previous and previous_is_usable and previous.has_worked and page.check.at - since < GRACE_SECONDS:
        check = previous.check._replace(walk=page.check.walk, run=page.check.run)
        return previous._replace(check=check, failure=failure)
    return keep_dates(page, previous)._replace(failure=failure, history=derive_history(page, previous))


def _is_broken_link(page: Page, previous: Page | None, first_run: int) -> bool:
    return previous is not None and _is_server_error(page.answer) and _has_always_failed(previous, first_run)


def carried_into_crawl(page: Page, first_run: int) -> Page:
    """A stored failure is a broken link until its retry says otherwise, as there may never be time for that."""
    if page.failure and _has_always_failed(page, first_run):
        return page._replace(failure=page.failure._replace(is_broken_link=True))
    return page


def _has_always_failed(page: Page, first_run: int) -> bool:
    """In an earlier crawl than the one that began with `first_run`."""
    if page.failure is None or page.content is not None or not _is_server_error(page.answer):
        return False
    return page.failure.is_broken_link or page.check.run < first_run


def _is_server_error(answer: Answer) -> bool:
    """A 5xx, or no answer."""
    return answer.outcome is not Outcome.BLOCKED and (answer.status is None or answer.status >= 500)


def without_future_date(page: Page, now: int, server_date: str | None) -> Page:
    """A lastmod that a wrong clock put in the future is void, unless the server's clock agrees with it."""
    if _is_void(page.lastmod, now) and not _server_confirms(page.lastmod, server_date):
        return page._replace(lastmod=_in_place_of_void(page.lastmod, now))
    return page


def _server_confirms(lastmod: Lastmod, server_date: str | None) -> bool:
    """Then the wrong clock is tonight's, and a true date that could not be found out again would be lost."""
    server_time = date_or_none(server_date)
    return server_time is not None and not _is_void(lastmod, to_seconds(server_time))


def _in_place_of_void(lastmod: Lastmod, now: int) -> Lastmod:
    if lastmod.source is DateSource.OBSERVED:
        return lastmod._replace(date=format_time(now), revision=lastmod.revision + 1)
    return Lastmod(revision=lastmod.revision + 1)


def _is_void(lastmod: Lastmod, now: float) -> bool:
    if lastmod.date is None:
        return False
    if lastmod.source is DateSource.OBSERVED:
        return is_in_the_future(to_seconds(lastmod.date), now)
    return to_seconds(lastmod.date) > now + MAX_SECONDS_AHEAD
