"""Learns from each answer which pages are worth a check: it leaves hints, and puts earlier ones to the test."""

from collections import defaultdict

from crawler.checks import lists, order
from crawler.checks.order import Lane
from crawler.events import Finds
from crawler.parse.page import PageLinks
from crawler.urls.parameters import path_part
from crawler.urls.shapes import has_query_or_date, paths_above
from storage import hints, listings, marks, queries
from storage.frontier import Frontier
from storage.hints import Clue, HintKind
from storage.lastmod import PendingChange
from storage.marks import Mark
from storage.packing import card_ids, pack_cards, unpack_ids
from storage.records import Activity, Crawl, Page, Url

_CARDS_OF_A_LIST = 10  # with fewer, they have to outweigh the page's own text
_MAX_PAGES_OF_A_LIST = 5000
_OF_A_LOSS = (Clue.GAP, Clue.SOURCE_DROP)
_UNTESTED = (Clue.ORIGINAL, Clue.SIBLING, Clue.UNPUBLISHED)


class Observation:
    """One answer, as it is about to be stored, and what it shows. It has `links` if it was parsed."""

    def __init__(
        self, url: Url, previous: Page | None, page: Page, change: PendingChange | None, links: PageLinks | None
    ) -> None:
        self.url = url
        self.previous = previous
        self.page = page
        self.links = links
        self.has_new_outcome = bool(previous and previous.history.outcome_changed_at != page.history.outcome_changed_at)
        self.has_changed = self.has_new_outcome or bool(change and change.may_be_an_edit)
        # Of the page's own text. A list that has merely shifted is no edit.
        self.is_an_edit = bool(change and (change.certain_because or change.differences.own.came_and_went))
        # By path. The links of a page that mirrors another are not all followed.
        self.cards = lists.entries_among(links.cards, url.path) if links and not page.links.mirrored else {}
        may_be_a_pager = [path for path in links.followed if path not in self.cards] if links and self.cards else []
        self.later_pages = lists.later_pages(url.path, may_be_a_pager)
        self.is_a_later_page = lists.has_earlier_page(url.path, may_be_a_pager)


class Watcher:
    """Its caller owns the transaction."""

    def __init__(self, crawl: Crawl, frontier: Frontier, finds: Finds) -> None:
        self.lanes: dict[int, Lane] = {}  # of the URLs under way
        self.setbacks = 0  # pages that are lost or fail, with no hint that they would
        self._db = frontier.db
        self.crawl = crawl
        self.frontier = frontier
        self._finds = finds

    def learn(self, observed: Observation) -> tuple[Page, list[int]]:
        """Returns the page with its cards and activity, and the URLs that are to be fetched ahead of the queue."""
        page = observed.page
        lane = self.lanes.pop(observed.url.id, Lane.BACKLOG)
        self._finds.checked[lane.label] += 1
        self._tally(observed, self._test_hints(observed))
        news = self._new_urls(observed)
        cards = dict(zip(self.frontier.identify(observed.cards), observed.cards.values(), strict=True))
        finds = observed.is_an_edit + self._read_cards(observed, cards) + len(news)
        if cards and page.content:
            blocks = page.content.blocks._replace(cards=pack_cards(unpack_ids(page.links.followed), cards))
            page = page._replace(content=page.content._replace(blocks=blocks))
        page = page._replace(activity=self._activity(observed, finds), check=page.check._replace(choice=lane.choice))
        if not self.crawl.is_partial:
            return page, []
        news += self._target_to_check(observed)
        self._hint_originals(observed)
        return page, news

    def _test_hints(self, observed: Observation) -> list[Clue]:
        """Takes the page's hints, and returns their clues. A changed answer keeps a hint until it is published."""
        url, previous, page = observed.url, observed.previous, observed.page
        taken = hints.take(self._db, url.id) if previous else []
        for kind in taken:
            if kind.clue not in _UNTESTED and not page.failure:
                hints.note_trial(self._db, kind, has_proved=observed.has_changed)
                if kind.clue is Clue.CARD and observed.has_changed:  # so a return to an older card is a change too
                    (seen,) = hints.latest_cards(self._db, [url.id])
                    hints.save_cards(self._db, url.id, seen[:1])
        clues = [kind.clue for kind in taken]
        has_changed = page.history.changed_at != (previous.history.changed_at if previous else None)
        if self.crawl.published_at and (has_changed or Clue.UNPUBLISHED in clues):
            hints.note_unpublished(self._db, url.id)
        return clues

    def _tally(self, observed: Observation, clues: list[Clue]) -> None:
        previous, page = observed.previous, observed.page
        if previous is None and page.is_indexable:
            self._finds.new.append(observed.url.id)
        elif previous is None:
            self.setbacks += listings.is_published(self._db, observed.url.id)
        elif previous.is_indexable and not previous.failure:
            is_gone = not page.is_indexable or (page.facts.says_not_found and not previous.facts.says_not_found)
            was_foretold = any(clue in _OF_A_LOSS for clue in clues)
            self.setbacks += (is_gone or page.failure is not None) and not was_foretold
            self._finds.gone += is_gone
            self._finds.edited += observed.is_an_edit and not is_gone

    def _new_urls(self, observed: Observation) -> list[int]:
        """A URL with a query or a date is doubtful and no news, unless it is a card or a later page of the list."""
        links = observed.links
        if links is None or observed.page.links.mirrored:
            return []
        if observed.previous is None and (self.crawl.is_catching_up or self.crawl.options["max_pages"]):
            return []  # they are new to the crawl, but hardly to the site
        new = (url for url in self.frontier.new_urls.values() if url.path in links.followed)
        entries = {*observed.cards, *observed.later_pages}
        return [url.id for url in new if url.path in entries or not has_query_or_date(url.path)]

    def _read_cards(self, observed: Observation, cards: dict[int, int]) -> int:
        """Leaves the hints that a list's cards give, and returns how many are finds. `cards` are by their URLs' ids."""
        before = card_ids(observed.previous) if observed.previous and observed.links else []
        by_clue: dict[Clue, list[int]] = defaultdict(list)
        for url_id, seen in zip(cards, hints.latest_cards(self._db, cards) if cards else (), strict=True):
            if cards[url_id] not in seen:
                kept, clue = lists.with_new_card(seen, cards[url_id])
                hints.save_cards(self._db, url_id, kept)
                if url_id not in self.frontier.new_urls and (before or clue is not Clue.FIRST_CARD):
                    by_clue[clue].append(url_id)
        if observed.previous is None and self.crawl.is_catching_up:
            return 0
        finds = sum(self._hint(observed, clue, ids) for clue, ids in by_clue.items())
        if before:
            new_cards = len(cards.keys() & self.frontier.new_urls)
            finds += self._hint_later_pages(observed, is_mostly_new=2 * (new_cards + finds) > len(cards))
            finds += self._hint(observed, Clue.GAP, lists.gaps(before, cards))
            finds += self._hint(observed, Clue.RETURN, queries.without_a_page(self._db, cards.keys() - before))
        return finds

    def _hint_later_pages(self, observed: Observation, *, is_mostly_new: bool) -> int:
        """A list whose total has changed, though it shows no new URL here, has probably grown at its end."""
        has_grown = observed.is_an_edit and not self.frontier.new_urls
        for path, url_id in zip(observed.later_pages, self.frontier.identify(observed.later_pages), strict=True):
            if marks.evidence_for(self._db, Mark.COPY, url_id) is None:
                finds = self._hint(observed, Clue.PAGER, [url_id]) if is_mostly_new else 0
                if has_grown:
                    known = queries.paths_starting(self._db, lists.before_the_number(path), _MAX_PAGES_OF_A_LIST)
                    finds += self._hint(observed, Clue.END, self.frontier.identify([lists.last_page(path, known)]))
                return finds
        return 0

    def _hint(self, source: Observation, clue: Clue, ids: list[int]) -> int:
        """Returns the finds that this counts as. One is a find even if this crawl has checked its page already."""
        kind = HintKind(clue, lists.kind_of_list(source.url.path))
        hints.add(self._db, ids, kind, self.crawl.first_run)
        return len(ids) if ids and hints.is_trusted(self._db, kind) else 0

    def _activity(self, observed: Observation, finds: int) -> Activity:
        previous = observed.previous
        cards = len(observed.cards)
        if observed.links is None:
            cards = previous.activity.cards if previous and observed.page.links.followed else 0
        elif observed.is_a_later_page:  # the last page may have few, and yet be where the next card comes
            cards = max(cards, _CARDS_OF_A_LIST)
        elif cards < _CARDS_OF_A_LIST and not observed.links.is_list:
            cards = 0
        if previous:
            return order.activity_after(previous.activity, observed.page.check.at - previous.check.at, finds, cards)
        is_mid_list = observed.is_a_later_page and bool(observed.later_pages)
        is_new = not self.crawl.is_catching_up
        return order.first_activity(cards, observed.url.depth or 1, is_new=is_new, is_mid_list=is_mid_list)

    def _target_to_check(self, observed: Observation) -> list[int]:
        """A page that has moved must not be lost to what its new URL answered before."""
        target = observed.page.target
        if not isinstance(target, int) or not (observed.previous is None or observed.has_new_outcome):
            return []
        if observed.previous is None:
            self._hint(observed, Clue.ALIAS, [target])
            return [] if self.crawl.is_catching_up else [target]
        hints.add(self._db, queries.without_a_page(self._db, [target]), HintKind(Clue.ORIGINAL), self.crawl.first_run)
        return [target]

    def _hint_originals(self, observed: Observation) -> None:
        """A copy would seem to have something of its own, beside a stale answer of the page that it repeats."""
        url = observed.url
        is_fresh = observed.page.is_indexable and (observed.previous is None or observed.has_changed)
        if not is_fresh or listings.is_published(self._db, url.id):
            return
        originals = []
        if "?" in url.path:
            originals = listings.first_and_last_at(self._db, path_part(url.path))
        elif marks.evidence_for(self._db, Mark.COPY, url.id) is not None:
            originals = list(filter(None, queries.ids_of(self._db, paths_above(url.path))))
        hints.add(self._db, originals, HintKind(Clue.ORIGINAL), self.crawl.first_run)
