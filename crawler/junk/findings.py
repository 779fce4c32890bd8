"""What junk detection found, with its evidence, for the summary, `why` and the report."""

import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple
from urllib.parse import unquote

from crawler.junk.exclusions import safe_patterns
from crawler.junk.learned_ids import volatile_ids
from crawler.junk.steps import Kind, load_kinds
from crawler.text import plural
from crawler.urls.parameters import VolatileId, parameters_of, without_ids
from storage import kinds, marks, queries
from storage.database import Database
from storage.marks import LearnedId, Mark
from storage.records import Crawl, Url


class JunkFinding(NamedTuple):
    what: str
    evidence: str
    example: Url
    requests_saved: int = 0  # at least, as each URL would have led to more
    flag: str | None = None  # that does the same for good, and removes no listed page

    def sentences(self) -> list[str]:
        saved = f" At least {plural(self.requests_saved, 'request')} saved." if self.requests_saved else ""
        lines = [f"{self.what}: {self.evidence}.{saved}"]
        return [*lines, f"To make that a rule, add:  {self.flag}"] if self.flag else lines


class JunkFindings:
    def __init__(self, db: Database, crawl: Crawl, is_listed: Callable[[int], bool]) -> None:
        self._db = db
        self._crawl = crawl
        self._is_listed = is_listed

    def largest(self, limit: int) -> list[JunkFinding]:
        """Up to `limit` of each kind."""
        closed = [kind for kind in self._holding() if kind.is_closed]
        return [
            *(found for learned in marks.learned_ids(self._db)[:limit] for found in self._of_id(learned)),
            *self._of_kinds(closed[:limit]),
            *list(self._of_soft_404s())[:limit],
            *list(self._of_random_links())[:limit],
        ]

    def traps(self) -> Iterator[JunkFinding]:
        return (self._of_kind(kind) for kind in self._holding() if kind.is_self_feeding)

    def parameters_of_traps(self) -> set[str]:
        return {name for kind in self._holding() if kind.is_self_feeding for name in kind.step.form.names}

    def about(self, url: Url) -> Iterator[JunkFinding]:
        for held, _ in kinds.held_among(self._db, [url.id]):
            yield from self._of_kinds([kind for kind in self._holding() if kind.id == held.kind])
        for learned, volatile in zip(marks.learned_ids(self._db), volatile_ids(self._db), strict=True):
            if without_ids(url.path, [volatile]) != without_ids(url.path):
                yield from self._of_id(learned)
        if made_up := marks.evidence_for(self._db, Mark.SOFT_404, url.id):
            yield _soft_404s(url, made_up, 1)
        if other := marks.evidence_for(self._db, Mark.RANDOM, url.id):
            yield _random_link(url, other)

    def _holding(self) -> list[Kind]:
        """The kinds whose URLs were left for good, the largest first."""
        holding = [kind for kind in load_kinds(self._db) if kind.verdict and kind.waiting]
        return sorted(holding, key=lambda kind: (-kind.waiting, kind.step))

    def _of_kinds(self, holding: list[Kind]) -> Iterator[JunkFinding]:
        wanted = [kind.step.form.pattern() for kind in holding]
        patterns = safe_patterns(self._db, self._crawl, wanted, self._is_listed) if wanted else []
        for kind, pattern in zip(holding, patterns, strict=True):
            yield self._of_kind(kind, pattern)

    def _of_kind(self, kind: Kind, pattern: str | None = None) -> JunkFinding:
        example = queries.url_by_id(self._db, *kinds.next_held(self._db, kind.id, 1))
        is_of_use = pattern and re.search(pattern, self._crawl.site + example.path)
        flag = f"--exclude {shlex.quote(pattern)}" if pattern and is_of_use else None
        return JunkFinding(*_verdict_in_words(kind), example, kind.waiting, flag)

    def _of_id(self, learned: LearnedId) -> Iterator[JunkFinding]:
        volatile = VolatileId(learned.name, learned.pattern)
        with_name = queries.paths_containing(self._db, f"{learned.name}=")
        is_in_use = any(self._is_listed(url_id) and _has(path, volatile.name) for url_id, path in with_name)
        flag = None if is_in_use else f"--strip-param {shlex.quote(unquote(learned.name))}"
        evidence = f"{learned.evidence}, and three pages answered alike with and without it"
        for path in (learned.example, without_ids(learned.example, [volatile]), self._crawl.start_paths[0]):
            if found := queries.by_path(self._db, path):
                yield JunkFinding(f"Volatile id {learned.name}=", evidence, found[0], learned.urls_not_fetched, flag)
                return

    def _of_soft_404s(self) -> Iterator[JunkFinding]:
        counts: Counter[str] = Counter()
        examples: dict[str, int] = {}
        for url_id, made_up in marks.marked(self._db, Mark.SOFT_404):
            counts[made_up] += 1
            examples.setdefault(made_up, url_id)
        for made_up, count in counts.most_common():
            yield _soft_404s(queries.url_by_id(self._db, examples[made_up]), made_up, count)

    def _of_random_links(self) -> Iterator[JunkFinding]:
        for url_id, other in marks.marked(self._db, Mark.RANDOM):
            yield _random_link(queries.url_by_id(self._db, url_id), other)


def _has(path: str, name: str) -> bool:
    return any(parameter.name == name for parameter in parameters_of(path))


def _verdict_in_words(kind: Kind) -> tuple[str, str]:
    form = kind.step.form
    if not kind.is_closed:
        return f"Known junk {form}", "an earlier run fetched them in vain, and each is asked for again within 30 days"
    if kind.is_self_feeding:
        evidence = f"they are found on each other's pages, and the last {kind.barren:,} brought nothing of their own"
        return f"Self-feeding URLs {form}", evidence
    what = "had anything of its own, or was" if kind.copies else "was indexable or"
    return f"Fruitless URLs {form}", f"{kind.barren:,} were fetched in a row, and none {what} the only way to a page"


def _soft_404s(example: Url, made_up: str, count: int) -> JunkFinding:
    what = f"Soft 404 {example.path}" + (f" and {count - 1:,} more" if count > 1 else "")
    return JunkFinding(what, f"the made-up URL {made_up} answers 200 with the same content", example)


def _random_link(url: Url, other: str) -> JunkFinding:
    evidence = f"asked again, it redirected to another page ({other}), so links to it count for nothing"
    return JunkFinding(f"Random link {url.path}", evidence, url)
