"""Checks that an --exclude pattern would take no page out of the sitemap, before it is offered."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence

from crawler.sets import IdSet
from crawler.urls.forms import escape
from storage import queries
from storage.database import Database
from storage.packing import followed_ids
from storage.records import Crawl, Url

MAX_EXCEPTIONS = 3


def safe_patterns(
    db: Database, crawl: Crawl, patterns: Sequence[str], is_listed: Callable[[int], bool]
) -> list[str | None]:
    """Each pattern, less the few listed pages that it matches. None if it would still cost a page."""
    matches_any = re.compile("|".join(f"(?:{pattern})" for pattern in patterns)).search
    listed_matches: dict[str, list[str]] = defaultdict(list)
    excluded = IdSet()
    for url in queries.answered_urls(db):
        if not matches_any(crawl.site + url.path):
            continue
        if not is_listed(url.id):
            excluded.add(url.id)
            continue
        for pattern in patterns:
            if re.search(pattern, crawl.site + url.path) and len(listed_matches[pattern]) <= MAX_EXCEPTIONS:
                listed_matches[pattern].append(url.path)
    needed = {crawl.site + url.path for url in _needed_ways(db, crawl, excluded, is_listed)}
    return [_safe(pattern, listed_matches[pattern], needed) for pattern in patterns]


def cuts_off_pages(db: Database, crawl: Crawl, pattern: str, is_listed: Callable[[int], bool]) -> bool:
    """Whether any listed page that it does not match is only reached through those that it does."""
    excluded = IdSet(url.id for url in queries.answered_urls(db) if re.search(pattern, crawl.site + url.path))
    return any(_needed_ways(db, crawl, excluded, lambda url_id: is_listed(url_id) and url_id not in excluded))


def _safe(pattern: str, listed: list[str], needed: set[str]) -> str | None:
    if len(listed) > MAX_EXCEPTIONS or any(re.search(pattern, url) for url in needed):
        return None
    if not listed:
        return pattern
    exceptions = "|".join(map(escape, sorted(listed)))
    return f"^(?!.*(?:{exceptions})$).*{pattern}"


def _needed_ways(db: Database, crawl: Crawl, excluded: IdSet, is_listed: Callable[[int], bool]) -> Iterator[Url]:
    """The excluded pages without which a listed one would not be reached."""
    if not any(url.parent in excluded and url.id not in excluded for url in queries.answered_urls(db)):
        return
    reached = _reached_without(db, crawl, excluded)
    seen = IdSet()
    for url in queries.answered_urls(db):
        step = url if is_listed(url.id) else None
        while step and step.id not in reached and step.id not in seen:
            seen.add(step.id)
            if step.id in excluded:
                yield step
            step = queries.url_if_known(db, step.parent)


def start_ids(db: Database, crawl: Crawl) -> list[int]:
    return [url_id for path in crawl.start_paths if (url_id := queries.id_of(db, path))]


def _reached_without(db: Database, crawl: Crawl, excluded: IdSet) -> IdSet:
    waiting = deque([*start_ids(db, crawl), *queries.seeds(db)])
    reached = IdSet(waiting)
    while waiting:
        page = queries.page_by_id(db, waiting.popleft())
        for url_id in followed_ids(page) if page else ():
            if url_id not in reached and url_id not in excluded:
                reached.add(url_id)
                waiting.append(url_id)
    return reached
