"""What junk detection found, with its evidence, for the summary, `why` and the report."""

import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote

from crawler.junk.exclusions import safe_patterns
from crawler.junk.steps import Kind, load_kinds
from crawler.text import plural
from crawler.urls.parameters import VolatileId, parameters_of, without_ids, without_parameter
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


@dataclass
class JunkFindings:
    db: Database
    crawl: Crawl
    is_listed: Callable[[int], bool]

    def largest(self, limit: int) -> list[JunkFinding]:
        """Up to `limit` of each sort of junk."""
        random_links = list(marks.marked(self.db, Mark.RANDOM))[:limit]
        return [
            *(found for learned in marks.learned_ids(self.db)[:limit] for found in self._of_id(learned)),
            *self._of_kinds([kind for kind in self._holding if kind.is_closed][:limit]),
            *self._of_soft_404s(limit),
            *(_random_link(queries.url_by_id(self.db, url_id), other) for url_id, other in random_links),
        ]

    def traps(self) -> Iterator[JunkFinding]:
        return (self._of_kind(kind) for kind in self._holding if kind.is_self_feeding)

    def parameters_of_traps(self) -> set[str]:
        return {name for kind in self._holding if kind.is_self_feeding for name in kind.step.form.names}

    def about(self, url: Url) -> Iterator[JunkFinding]:
        for held, _ in kinds.held_among(self.db, [url.id]):
            yield from self._of_kinds([kind for kind in self._holding if kind.id == held.kind])
        for learned in marks.learned_ids(self.db):
            if without_ids(url.path, [VolatileId(learned.name, learned.pattern)]) != without_ids(url.path):
                yield from self._of_id(learned)
        if made_up := marks.evidence_for(self.db, Mark.SOFT_404, url.id):
            yield _soft_404s(url, made_up, 1)
        if other := marks.evidence_for(self.db, Mark.RANDOM, url.id):
            yield _random_link(url, other)

    @cached_property
    def _holding(self) -> list[Kind]:
        """The kinds whose URLs were left for good, the largest first."""
        holding = [kind for kind in load_kinds(self.db) if kind.verdict and kind.waiting]
        return sorted(holding, key=lambda kind: (-kind.waiting, kind.step))

    def _of_kinds(self, holding: list[Kind]) -> Iterator[JunkFinding]:
        wanted = [kind.step.form.pattern() for kind in holding]
        return map(self._of_kind, holding, safe_patterns(self.db, self.crawl, wanted, self.is_listed) if wanted else [])

    def _of_kind(self, kind: Kind, pattern: str | None = None) -> JunkFinding:
        example = queries.url_by_id(self.db, *kinds.next_held(self.db, kind.id, 1))
        is_of_use = pattern and re.search(pattern, self.crawl.site + example.path)
        flag = f"--exclude {shlex.quote(pattern)}" if pattern and is_of_use else None
        return JunkFinding(*_verdict_in_words(kind), example, kind.waiting, flag)

    def _of_id(self, learned: LearnedId) -> Iterator[JunkFinding]:
        name = learned.name
        listed = (path for url_id, path in queries.paths_containing(self.db, f"{name}=") if self.is_listed(url_id))
        is_in_use = any(name in dict(parameters_of(path)) for path in listed)
        flag = None if is_in_use else f"--strip-param {shlex.quote(unquote(name))}"
        evidence = f"{learned.evidence}, and three pages answered alike with and without it"
        for path in (learned.example, without_parameter(learned.example, name), self.crawl.start_paths[0]):
            if found := queries.by_path(self.db, path):
                yield JunkFinding(f"Volatile id {name}=", evidence, found[0], learned.urls_not_fetched, flag)
                return

    def _of_soft_404s(self, limit: int) -> Iterator[JunkFinding]:
        counts: Counter[str] = Counter()
        examples: dict[str, int] = {}
        for url_id, made_up in marks.marked(self.db, Mark.SOFT_404):
            counts[made_up] += 1
            examples.setdefault(made_up, url_id)
        for made_up, count in counts.most_common(limit):
            yield _soft_404s(queries.url_by_id(self.db, examples[made_up]), made_up, count)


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
