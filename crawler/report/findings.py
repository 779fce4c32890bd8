"""What needs mending on a site, each with the pages that link to it."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from crawler.listing.alternates import Alternates
from crawler.listing.priority import Ranking
from crawler.listing.verdicts import Verdicts
from crawler.reasons import FAILURES, Reason
from crawler.text import plural
from crawler.urls.traps import name_traps
from storage import listings, queries
from storage.database import Database
from storage.records import Crawl

MAX_ROWS = 100
MAX_REFERRERS = 5


@dataclass
class Row:
    url_id: int
    path: str
    problem: str
    related: list[str] = field(default_factory=list)  # paths, or URLs elsewhere
    referrers: list[str] = field(default_factory=list)
    referrer_count: int = 0


@dataclass(frozen=True)
class Finding:
    key: str
    title: str
    advice: str
    total: int
    rows: list[Row]  # the most linked, if there are too many


Candidate = tuple[int, str, list[int | str]]  # id, problem, related ids or URLs


class Inspector:
    def __init__(self, db: Database, crawl: Crawl, verdicts: Verdicts, ranking: Ranking) -> None:
        self._db, self._crawl, self._verdicts, self._ranking = db, crawl, verdicts, ranking

    def findings(self) -> list[Finding]:
        kinds = [
            ("broken", "Broken links", "Mend or remove the links to these URLs.", self._broken()),
            ("redirects", "Redirect chains and loops", "Link straight to where each chain ends.", self._chains()),
            (
                "canonicals",
                "Ignored canonicals",
                "These pages name a canonical that cannot be used.",
                self._canonicals(),
            ),
            ("hreflang", "Dropped hreflang", "These alternates were left out of the sitemap.", self._hreflang()),
            ("traps", "Traps", "The crawl stopped following these. Each pattern is for --exclude.", self._traps()),
            ("orphans", "Orphans", "These pages are in the old sitemap, but no page links to them.", self._orphans()),
            (
                "duplicates",
                "Duplicate content",
                "These listed pages have the same main text. Name one as canonical.",
                self._duplicates(),
            ),
        ]
        if not self._crawl.options["from_sitemap"]:
            kinds = [kind for kind in kinds if kind[0] != "orphans"]
        found = [
            Finding(key, title, advice, *self._most_linked(candidates)) for key, title, advice, candidates in kinds
        ]
        self._add_referrers([row for finding in found for row in finding.rows])
        return found

    def changes(self) -> list[tuple[str, int, list[str]]]:
        """Each kind of change, its count, and its first paths."""
        crawl = self._crawl.first_run
        return [
            (change, count, list(islice(listings.changed_paths(self._db, crawl, change), MAX_ROWS)))
            for change, count in listings.count_changes(self._db, crawl).items()
        ]

    def _path(self, target: int | str) -> str:
        return target if isinstance(target, str) else queries.url_by_id(self._db, target).path

    def _most_linked(self, candidates: Iterable[Candidate]) -> tuple[int, list[Row]]:
        total = 0

        def counted() -> Iterator[Candidate]:
            nonlocal total
            for candidate in candidates:
                total += 1
                yield candidate

        top = heapq.nlargest(MAX_ROWS, counted(), key=lambda candidate: self._ranking.inbound[candidate[0]])
        return total, [
            Row(url_id, self._path(url_id), problem, list(map(self._path, related))) for url_id, problem, related in top
        ]

    def _broken(self) -> Iterator[Candidate]:
        for reason in sorted(FAILURES):
            for url_id in self._verdicts.with_reason(reason):
                page = queries.page_by_id(self._db, url_id)
                yield url_id, (page and page.detail) or reason, []

    def _chains(self) -> Iterator[Candidate]:
        for url_id in self._verdicts.with_reason(Reason.REDIRECT):
            chain = self._verdicts.redirects_from(url_id)
            if chain[-1] in chain[:-1]:
                if url_id == min(chain) or url_id != chain[-1]:  # a loop is shown once
                    yield url_id, "A loop", [*chain[1:]]
            elif len(chain) > 2:
                yield url_id, f"{len(chain) - 1} redirects in a row", [*chain[1:]]

    def _canonicals(self) -> Iterator[Candidate]:
        for url_id, target, bad in queries.declared_canonicals(self._db):
            if self._verdicts.has_links[url_id] and (problem := self._verdicts.ignored_canonical(url_id) or bad):
                yield url_id, problem[0].upper() + problem[1:], [target] if target and not bad else []

    def _hreflang(self) -> Iterator[Candidate]:
        alternates = Alternates(self._db, self._verdicts, "")
        for url_id, declared in queries.declared_alternates(self._db):
            for dropped in alternates.verify(url_id, declared)[1] if self._verdicts.is_listed(url_id) else ():
                yield url_id, f"{dropped.tag}: {dropped.why}", [dropped.target]

    def _traps(self) -> Iterator[Candidate]:
        for trap in name_traps(queries.trapped(self._db, self._crawl.live_walk)):
            problem = f"{plural(trap.urls, 'URL')}: {trap.description}. Pattern: {trap.pattern}"
            yield queries.id_of(self._db, trap.example) or 0, problem, []

    def _orphans(self) -> Iterator[Candidate]:
        for url_id in queries.seeds(self._db):
            if self._verdicts.is_listed(url_id) and not self._ranking.inbound[url_id] and url_id != self._verdicts.home:
                yield url_id, "No link leads here", []

    def _duplicates(self) -> Iterator[Candidate]:
        for ids in queries.same_content(self._db):
            if len(listed := sorted(filter(self._verdicts.is_listed, ids))) > 1:
                yield (
                    listed[0],
                    f"The same as {plural(len(listed) - 1, 'other page')}",
                    [*listed[1 : 1 + MAX_REFERRERS]],
                )

    def _add_referrers(self, rows: list[Row]) -> None:
        """One pass over all links serves every row."""
        stands_for = self._verdicts.stands_for
        by_name: dict[int, list[int]] = defaultdict(list)
        for number, row in enumerate(rows):
            by_name[row.url_id].append(number)
        shown = set(by_name)
        for alias in self._verdicts.aliases:
            if stands_for[alias] in shown and stands_for[alias] != alias:
                by_name[alias] += [
                    number for number in by_name[stands_for[alias]] if rows[number].url_id == stands_for[alias]
                ]
        names = set(by_name)
        for source, links in queries.all_links(self._db) if rows else ():
            if self._verdicts.has_links[source] and not names.isdisjoint(links):
                for number in {number for name in names.intersection(links) for number in by_name[name]}:
                    row = rows[number]
                    row.referrer_count += source != row.url_id
                    if source != row.url_id and len(row.referrers) < MAX_REFERRERS:
                        row.referrers.append(self._path(source))
        for row in rows:
            parent = None if row.referrers else queries.url_by_id(self._db, row.url_id).parent
            if found := parent and queries.url_if_known(self._db, parent):  # met by a redirect, canonical or trap
                row.referrers, row.referrer_count = [found.path], 1
