"""Learns from each answer which pages are worth a check: it leaves hints, and puts earlier ones to the test."""

from collections import defaultdict
from typing import NamedTuple

from crawler.checks import lists, order
from crawler.checks.order import Lane
from crawler.events import Finds
from crawler.parse.page import PageLinks
from crawler.urls.shapes import has_query_or_date
from storage import hints, queries
from storage.frontier import Frontier
from storage.hints import Clue, HintKind, Trust
from storage.lastmod import PendingChange
from storage.packing import card_ids
from storage.records import Page, Url
from storage.state import State

_CARDS_OF_A_LIST = 10  # with fewer, they have to outweigh the page's own text
_UNTESTED = (Clue.SIBLING, Clue.UNPUBLISHED)


class Sighting(NamedTuple):
    """One answer, as it is about to be stored."""

    url: Url
    previous: Page | None
    page: Page
    change: PendingChange | None = None
    links: PageLinks | None = None  # if it was parsed
    first_new_id: int = 0  # the URLs from this one on are met here first

    @property
    def has_new_outcome(self) -> bool:
        before = self.previous
        return before is not None and self.page.history.outcome_changed_at != before.history.outcome_changed_at

    @property
    def has_changed(self) -> bool:
        return self.has_new_outcome or (self.change is not None and self.change.may_be_an_edit)

    @property
    def is_an_edit(self) -> bool:
        """Of the page's own text. A list that has merely shifted is none."""
        return self.change is not None and bool(
            self.change.certain_because or self.change.differences.own.came_and_went
        )


class Watcher:
    """Its caller owns the transaction, and calls `save` before each commit."""

    def __init__(self, state: State, frontier: Frontier, finds: Finds) -> None:
        self.lanes: dict[int, Lane] = {}  # of the URLs under way
        self._db = state.db
        self._crawl = state.crawl
        self._frontier = frontier
        self._finds = finds
        self._seen = lists.SeenCards(hints.latest_cards(self._db))
        self._trust = defaultdict(Trust, hints.trust(self._db))
        self.distrusted = {kind for kind, trust in self._trust.items() if not order.is_trusted(trust)}
        self._news: list[int] = []
        self._is_unpublished = False

    def watched(self, sighting: Sighting) -> Page:
        """The page with what the check has taught about it."""
        url, previous, page = sighting[:3]
        taken = hints.take(self._db, url.id) if previous else []
        has_changed = page.history.changed_at != (previous.history.changed_at if previous else None)
        self._is_unpublished = has_changed or HintKind(Clue.UNPUBLISHED) in taken
        if not page.failure:
            self._test_hints(sighting, taken)
        finds = sighting.is_an_edit + self._read_links(sighting)
        cards = self._count_cards(sighting)
        if previous:
            activity = order.activity_after(previous.activity, page.check.at - previous.check.at, finds, cards)
        else:
            activity = order.first_activity(cards, is_new=not self._crawl.is_catching_up)
        self._tally(sighting)
        return page._replace(activity=activity, check=page.check._replace(was_hinted=self._was_hinted(sighting)))

    def note_stored(self, url: Url) -> None:
        """Once the page and its new links have their rows."""
        if self._is_unpublished and self._crawl.published_at:
            hints.add(self._db, [url.id], HintKind(Clue.UNPUBLISHED))
        if self._news:
            self._frontier.hurry(self._news)
            self._news = []

    def save(self) -> None:
        hints.save_cards(self._db, self._seen.take_unsaved())

    def _was_hinted(self, sighting: Sighting) -> bool:
        """A page stays in the sample until a sitemap is published, so that a second bad night is judged too."""
        lane = self.lanes.pop(sighting.url.id, None)
        self._finds.checked[(lane or Lane.BACKLOG).value] += 1
        before = sighting.previous and sighting.previous.check
        if before and before.run > self._crawl.published_run and not before.was_hinted:
            return False
        return lane is not None and lane.expects_a_change

    def _test_hints(self, sighting: Sighting, taken: list[HintKind]) -> None:
        for kind in taken:
            if kind.clue in _UNTESTED:
                continue
            self._trust[kind] = order.trust_after(self._trust[kind], has_proved=sighting.has_changed)
            hints.save_trust(self._db, kind, self._trust[kind])
            if order.is_trusted(self._trust[kind]):
                self.distrusted.discard(kind)
            else:
                self.distrusted.add(kind)
            if kind.clue is Clue.CARD and sighting.has_changed:
                self._seen.keep_only_newest(sighting.url.id)

    def _read_links(self, sighting: Sighting) -> int:
        """Returns the finds among them."""
        url, previous, page, _, links, first_new_id = sighting
        if links is None or not page.links.followed:
            return 0
        paths = [] if page.links.mirrored else links.cards
        cards = dict(zip(self._frontier.identify(paths), links.cards.values(), strict=False))
        clues = {card: self._seen.note(card, text) for card, text in cards.items() if text not in self._seen.of(card)}
        if previous is None and self._crawl.first_run == 1:
            return 0
        by_clue: dict[Clue, list[int]] = defaultdict(list)
        for card, clue in clues.items():
            if clue:
                by_clue[clue].append(card)
        before = card_ids(previous) if previous else []
        by_clue[Clue.GAP] = lists.gaps(before, cards)
        by_clue[Clue.RETURN] = queries.without_a_page(self._db, cards.keys() - before) if before else []
        finds = sum(self._hint(ids, HintKind(clue, lists.kind_of_list(url.path))) for clue, ids in by_clue.items())
        if before and 2 * len(clues) > len(cards):
            self._follow_pager(url, links)
        return finds + (self._note_new_urls(sighting, links) if self._frontier.next_id > first_new_id else 0)

    def _hint(self, ids: list[int], kind: HintKind) -> int:
        """Returns the finds that this counts as. One is a find even if this crawl has checked its page already."""
        hints.add(self._db, ids, kind, self._crawl.first_run)
        return 0 if kind in self.distrusted else len(ids)

    def _follow_pager(self, url: Url, links: PageLinks) -> None:
        if path := lists.next_page(url.path, links.followed.keys() - links.cards.keys()):
            self._hint(self._frontier.identify([path]), HintKind(Clue.PAGER, lists.kind_of_list(url.path)))

    def _note_new_urls(self, sighting: Sighting, links: PageLinks) -> int:
        """A URL with a query or a date is doubtful and no news, unless it is a card or the list's next page."""
        if sighting.page.links.mirrored or (sighting.previous is None and self._crawl.is_catching_up):
            return 0
        ids = dict(zip(links.followed, self._frontier.identify(links.followed), strict=True))
        new = [path for path, url_id in ids.items() if url_id >= sighting.first_new_id]
        next_page = lists.next_page(sighting.url.path, new)
        news = [ids[path] for path in new if path in links.cards or path == next_page or not has_query_or_date(path)]
        if self._crawl.is_partial:
            self._news = news
        return len(news)

    def _count_cards(self, sighting: Sighting) -> int:
        if sighting.links is None:
            return sighting.previous.activity.cards if sighting.previous and sighting.page.links.followed else 0
        cards = sighting.links.cards
        return len(cards) if sighting.links.is_list or len(cards) >= _CARDS_OF_A_LIST else 0

    def _tally(self, sighting: Sighting) -> None:
        if sighting.previous is None:
            self._finds.new += sighting.page.is_indexable
        elif sighting.has_new_outcome:
            self._finds.gone += sighting.previous.is_indexable and not sighting.page.is_indexable
        else:
            self._finds.edited += sighting.is_an_edit
