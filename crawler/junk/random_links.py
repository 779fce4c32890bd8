"""Links to a "random page", which would give another page their weight each night."""

from collections import Counter
from collections.abc import Iterator

from crawler.junk.questions import Allowance, Ask
from crawler.urls.scope import Scope
from storage import marks, queries
from storage.database import Database
from storage.marks import Mark
from storage.relations import links_since

_SEVERAL_REFERRERS = 3
_ASKS_IF_KNOWN = 3  # as chance may give the same page twice


def find_random_links(
    db: Database, walk: int, scope: Scope, ask: Ask, allowance: Allowance
) -> Iterator[tuple[int, str]]:
    """Each with a second target that it gave."""
    known = dict(marks.marked(db, Mark.RANDOM))
    targets = queries.temporary_redirects(db, walk)
    referrers: Counter[int] = Counter()
    for _, links in links_since(db, walk) if targets else ():
        referrers.update(targets.keys() & links)
    for url_id, count in referrers.most_common():
        is_known = url_id in known
        if not is_known and (count < _SEVERAL_REFERRERS or allowance.is_spent):
            continue
        path, target = queries.paths_by_id(db, [url_id, targets[url_id]])
        if scope.is_kept(path):
            continue
        if other := _other_target(path, target, ask, _ASKS_IF_KNOWN if is_known else 1, known.get(url_id)):
            yield url_id, other
        else:
            allowance.note_miss()


def _other_target(path: str, target: str, ask: Ask, times: int, found_before: str | None) -> str | None:
    for _ in range(times):
        reply = ask(path)
        if reply is None:
            return found_before
        if reply.redirects_to not in (None, target):
            return reply.redirects_to
    return None
