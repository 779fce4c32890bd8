"""The listing rules, applied to every URL of a crawl. Verdicts are kept in arrays by id."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, lru_cache, partial

from crawler.config.options import Options
from crawler.dates import DOUBT_SECONDS
from crawler.listing.aliases import Aliases
from crawler.listing.junk_rules import Copy, IndexFile, SecondSpelling, Soft404
from crawler.listing.marking import unconfirmed_copies
from crawler.listing.rule import OutcomeRule, Rule, SiteRule
from crawler.listing.rules import Canonical, ListingRules, Noindex, NotIncluded
from crawler.listing.sample import Samples
from storage import listings, marks, queries, summaries
from storage.database import Database
from storage.marks import Mark
from storage.records import Crawl, Page

# Any other verdict is a rule's place in the list.
_LISTED = 254
_NO_SUCH_URL = 255

_BY_THE_ANSWER = (OutcomeRule, Noindex, Canonical, Soft404, Copy, IndexFile, SecondSpelling)


class Verdicts:
    def __init__(self, db: Database, crawl: Crawl, options: Options) -> None:
        answer_of = lru_cache(maxsize=10_000)(partial(queries.current_answer, db, crawl.last_finished_walk))
        self.db = db
        self.crawl = crawl
        self.options = options
        self.size = queries.last_id(db) + 1  # of an array by id
        self.root = options.scope(crawl.site).published_root
        pointers = summaries.pointers(db, crawl.last_finished_walk, of_documents=options.documents)
        self.aliases = Aliases(self.size, pointers, answer_of)
        self.links_count = bytearray(self.size)  # by id, whether the page's links count toward priority
        self._rules = ListingRules(crawl, options)
        self._places = {rule: place for place, rule in enumerate(self._rules.all)}
        self._verdicts = bytearray([_NO_SUCH_URL]) * self.size
        self._apply_url_rules()
        for url_id in marks.ids_marked(db, *Mark):
            self.links_count[url_id] = False
        for rule, place in self._places.items():
            for url_id in rule.select(self) if isinstance(rule, SiteRule) else ():
                self._verdicts[url_id] = place
        self.stands_for = self.aliases.final_targets()
        self.unconfirmed: set[int] = set()  # the pages that stay listed until a check confirms their answers
        self.samples = self._judge_the_checks() if crawl.is_partial else None
        start = queries.id_of(db, crawl.start_paths[0]) if crawl.start_paths else None
        self.home = self.stands_for[start] if start else None
        for url_id in marks.ids_marked(db, Mark.SAMPLE, Mark.RANDOM):  # what they lead to is a matter of chance
            self.stands_for[url_id] = url_id

    @property
    def listed(self) -> int:
        return self._verdicts.count(_LISTED)

    def home_page(self) -> Page | None:
        return queries.page_by_id(self.db, self.home) if self.home else None

    def is_listed(self, url_id: int) -> bool:
        return self._verdicts[url_id] == _LISTED

    def listed_ids(self) -> Iterator[int]:
        return self._ids_with(_LISTED)

    def rule_against(self, url_id: int) -> Rule | None:
        verdict = self._verdicts[url_id]
        return None if verdict == _LISTED else self._rules.all[verdict]

    def reason(self, url_id: int) -> str | None:
        rule = self.rule_against(url_id)
        return rule.reason if rule else None

    def rule_besides_include(self, url_id: int) -> Rule | None:
        """A page that only --include leaves out belongs in another sitemap of the same site."""
        rule = self.rule_against(url_id)
        return self._without_include.rule_against(url_id) if isinstance(rule, NotIncluded) else rule

    @cached_property
    def _without_include(self) -> "Verdicts":
        return Verdicts(self.db, self.crawl, replace(self.options, include=(), max_pages=None))

    def left_out_by(self, kind: type[Rule]) -> Iterator[int]:
        for rule, place in self._places.items():
            if isinstance(rule, kind):
                yield from self._ids_with(place)

    def count_by_rule(self) -> dict[Rule, int]:
        """How many URLs each rule left out, if it left out any."""
        counts = {rule: self._verdicts.count(place) for rule, place in self._places.items()}
        return {rule: count for rule, count in counts.items() if count}

    def count_by_reason(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for rule, count in self.count_by_rule().items():
            counts[rule.reason] += count
        return counts

    def _ids_with(self, verdict: int) -> Iterator[int]:
        url_id = self._verdicts.find(verdict)
        while url_id >= 0:
            yield url_id
            url_id = self._verdicts.find(verdict, url_id + 1)

    def _apply_url_rules(self) -> None:
        for url in summaries.every_url(self.db, self.crawl):
            if url.has_target and self.aliases.canonical_fault(url.id):
                url.has_target = False
            rule = self._rules.first_against(url)
            self._verdicts[url.id] = self._places[rule] if rule else _LISTED
            if url.standing.outcome is not None:
                self.links_count[url.id] = rule is None or self._may_be_fetched(url.path)

    def _judge_the_checks(self) -> Samples:
        """Keeps pages listed whose answers may be a bad night's, or that may only look like copies of stale pages."""
        is_forced = self.options.force
        self._keep(() if is_forced else (url_id for url_id, _ in unconfirmed_copies(self.db, self.crawl)))
        self._keep(listings.with_unconfirmed_answers(self.db, 0 if is_forced else self.crawl.first_run, DOUBT_SECONDS))
        samples = Samples()
        for url_id, choice, is_failing in listings.sample(self.db, self.crawl.first_run):
            samples.add(choice, self._reason_by_its_answer(url_id), is_failing)
        if not is_forced and samples.suggest_a_bad_night(self.crawl.usual_loss + self.options.max_shrink / 100):
            self._keep(listings.with_unconfirmed_answers(self.db, math.inf, DOUBT_SECONDS))
        return samples

    def _keep(self, ids: Iterable[int]) -> None:
        for url_id in ids:
            url = self.crawl.site + queries.url_by_id(self.db, url_id).path
            if self._reason_by_its_answer(url_id) and self.options.patterns.allow(url):
                self._verdicts[url_id] = _LISTED
                self.stands_for[url_id] = url_id
                self.unconfirmed.add(url_id)

    def _reason_by_its_answer(self, url_id: int) -> str | None:
        """None if the URL is listed, or is left out by a flag, by robots.txt or for lack of links."""
        rule = self.rule_against(url_id)
        return rule.reason if isinstance(rule, _BY_THE_ANSWER) else None

    def _may_be_fetched(self, path: str) -> bool:
        return path in self.crawl.start_paths or not self.options.patterns.is_excluded(self.crawl.site + path)
