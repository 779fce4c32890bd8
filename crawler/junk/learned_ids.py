"""Keeps the state in step with the volatile ids that have been learned."""

from crawler.junk.questions import Ask
from crawler.junk.volatile import IdTest
from crawler.urls.parameters import VolatileId
from crawler.urls.scope import Scope
from storage import marks, queries
from storage.database import Database
from storage.marks import LearnedId
from storage.state import State


def volatile_ids(db: Database) -> list[VolatileId]:
    return [VolatileId(learned.name, learned.pattern) for learned in marks.learned_ids(db)]


def adopt_id(db: Database, learned: LearnedId, scope: Scope) -> None:
    """Removes it from the URLs that were met so far. A new walk has to follow."""
    scope = scope._replace(volatile_ids=(VolatileId(learned.name, learned.pattern),))
    candidates = queries.paths_containing(db, f"{learned.name}=")
    ids = {url_id for url_id, path in candidates if scope.without_ids(path) != path}
    fetched = sum(url.id in ids for url in queries.answered_urls(db))
    marks.withdraw_urls(db, ids)
    marks.learn_id(db, learned._replace(urls_not_fetched=len(ids) - fetched))


def forget_ids_that_matter(state: State, ask: Ask) -> None:
    for learned in marks.learned_ids(state.db):
        if IdTest(state.db, state.crawl.site, ask).has_come_to_matter(learned):
            with state.transaction():
                marks.forget_id(state.db, learned)
