"""Learns from each answer which pages are worth a check: it leaves hints, and puts earlier ones to the test."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from crawler.checks import lists, order
from crawler.checks.order import Lane
from crawler.events import Finds
from crawler.parse.page import PageLinks
from crawler.urls.parameters import path_part
from crawler.urls.shapes import has_query_or_date, paths_above
from storage import hints, listings, marks, queries
from storage.frontier import Frontier
from storage.hints import Clue, HintKind, Trust
from storage.lastmod import PendingChange
from storage.marks import Mark
from storage.packing import card_ids, pack_cards, unpack_ids
from storage.records import Activity, Page, Url
from storage.state import State

_CARDS_OF_A_LIST = 10  # with fewer, they have to outweigh the page's own text
_MAX_PAGES_OF_A_LIST = 5000
_OF_A_LOSS = (Clue.GAP, Clue.SOURCE_DROP)
_UNTESTED = (Clue.ORIGINAL, Clue.SIBLING, Clue.UNPUBLISHED)


@dataclass
class Sighting:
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

    @cached_property
    def cards(self) -> dict[str, int]:
        """By path. The links of a page that mirrors another are not all followed."""
        return (
            lists.entries_among(self.links.cards, self.url.path) if self.links and not self.page.links.mirrored else {}
        )

    @cached_property
    def later_pages(self) -> list[str]:
        return lists.later_pages(self.url.path, self._beside_the_cards)

    @cached_property
    def is_a_later_page(self) -> bool:
        return lists.has_earlier_page(self.url.path, self._beside_the_cards)

    @property
    def _beside_the_cards(self) -> list[str]:
        """The links that may be a pager's."""
        if self.links is None or not self.cards:
            return []
        return [path for path in self.links.followed if path not in self.cards]


class Lesson(NamedTuple):
    page: Page  # with its activity
    news: list[int]  # the URLs that are to be fetched ahead of the queue
    is_unpublished: bool


class Watcher:
    """Its caller owns the transaction, and calls `save` before each commit."""

    def __init__(self, state: State, frontier: Frontier, finds: Finds, *, has_budget: bool) -> None:
        """Without a budget, a source's hints hold however few prove true."""
        self._believed = () if has_budget else (Clue.SOURCE_DATE, Clue.SOURCE_DROP)
        self.lanes: dict[int, Lane] = {}  # of the URLs under way
        self._db = state.db
        self._crawl = state.crawl
        self._frontier = frontier
        self._finds = finds
        self._seen = lists.SeenCards(hints.latest_cards(self._db))
        self._trust = defaultdict(Trust, hints.trust(self._db))
        self.distrusted = {kind for kind in self._trust if not self._is_trusted(kind)}
        self.setbacks = 0  # pages that are lost or fail, with no hint that they would

    def learn(self, sighting: Sighting) -> Lesson:
        url, previous, page = sighting.url, sighting.previous, sighting.page
        lane = self.lanes.pop(url.id, Lane.BACKLOG)
        taken = hints.take(self._db, url.id) if previous else []
        if not page.failure:
            self._test_hints(sighting, taken)
        news = self._new_urls(sighting)
        cards = dict(zip(self._frontier.identify(sighting.cards), sighting.cards.values(), strict=True))
        finds = sighting.is_an_edit + self._read_cards(sighting, cards) + len(news)
        if cards and page.content:
            blocks = page.content.blocks._replace(cards=pack_cards(unpack_ids(page.links.followed), cards))
            page = page._replace(content=page.content._replace(blocks=blocks))
        self._tally(sighting, lane, taken)
        if self._crawl.is_partial:
            news += self._target_to_check(sighting)
            self._hint_originals(sighting)
        has_changed = page.history.changed_at != (previous.history.changed_at if previous else None)
        return Lesson(
            page._replace(activity=self._activity(sighting, finds), check=page.check._replace(choice=lane.choice)),
            news if self._crawl.is_partial else [],
            is_unpublished=has_changed or HintKind(Clue.UNPUBLISHED) in taken,
        )

    def note_stored(self, url: Url, lesson: Lesson) -> None:
        """Once the page and its new links have their rows."""
        if lesson.is_unpublished and self._crawl.published_at:
            hints.add(self._db, [url.id], HintKind(Clue.UNPUBLISHED))
        if lesson.news:
            self._frontier.hurry(lesson.news)

    def save(self) -> None:
        hints.save_cards(self._db, self._seen.take_unsaved())

    def _activity(self, sighting: Sighting, finds: int) -> Activity:
        cards = self._count_cards(sighting)
        if previous := sighting.previous:
            return order.activity_after(previous.activity, sighting.page.check.at - previous.check.at, finds, cards)
        is_mid_list = sighting.is_a_later_page and bool(sighting.later_pages)
        return order.first_activity(
            cards, sighting.url.depth or 1, is_new=not self._crawl.is_catching_up, is_mid_list=is_mid_list
        )

    def _test_hints(self, sighting: Sighting, taken: list[HintKind]) -> None:
        for kind in taken:
            if kind.clue in _UNTESTED:
                continue
            self._trust[kind] = order.trust_after(self._trust[kind], has_proved=sighting.has_changed)
            hints.save_trust(self._db, kind, self._trust[kind])
            if self._is_trusted(kind):
                self.distrusted.discard(kind)
            else:
                self.distrusted.add(kind)
            if kind.clue is Clue.CARD and sighting.has_changed:
                self._seen.keep_only_newest(sighting.url.id)

    def _is_trusted(self, kind: HintKind) -> bool:
        return kind.clue in self._believed or order.is_trusted(self._trust[kind])

    def _target_to_check(self, sighting: Sighting) -> list[int]:
        """A page that has moved must not be lost to what its new URL answered before."""
        target = sighting.page.target
        if not isinstance(target, int) or not (sighting.previous is None or sighting.has_new_outcome):
            return []
        if sighting.previous is None:
            self._hint(sighting.url, {Clue.ALIAS: [target]})
            return [] if self._crawl.is_catching_up else [target]
        hints.add(self._db, queries.without_a_page(self._db, [target]), HintKind(Clue.ORIGINAL), self._crawl.first_run)
        return [target]

    def _hint_originals(self, sighting: Sighting) -> None:
        """A copy would seem to have something of its own, beside a stale answer of the page that it repeats."""
        url = sighting.url
        is_fresh = sighting.page.is_indexable and (sighting.previous is None or sighting.has_changed)
        if not is_fresh or listings.is_published(self._db, url.id):
            return
        if "?" in url.path:
            originals = listings.first_and_last_at(self._db, path_part(url.path))
        elif marks.evidence_for(self._db, Mark.COPY, url.id) is not None:
            originals = list(filter(None, queries.ids_of(self._db, paths_above(url.path))))
        else:
            return
        hints.add(self._db, originals, HintKind(Clue.ORIGINAL), self._crawl.first_run)

    def _read_cards(self, sighting: Sighting, cards: dict[int, int]) -> int:
        """Returns the finds among them. `cards` are by id."""
        if sighting.links is None:
            return 0
        clues = {card: self._seen.note(card, text) for card, text in cards.items() if text not in self._seen.of(card)}
        if sighting.previous is None and self._crawl.first_run == 1:
            return 0
        before = card_ids(sighting.previous) if sighting.previous else []
        by_clue: dict[Clue, list[int]] = defaultdict(list)
        for card, clue in clues.items():
            if card < sighting.first_new_id and (before or clue is not Clue.FIRST_CARD):
                by_clue[clue].append(card)
        finds = self._hint(sighting.url, by_clue)
        if before:
            new_cards = sum(card >= sighting.first_new_id for card in cards)
            further = self._further_in_the_list(sighting, is_mostly_new=2 * (new_cards + finds) > len(cards))
            further[Clue.GAP] = lists.gaps(before, cards)
            further[Clue.RETURN] = queries.without_a_page(self._db, cards.keys() - before)
            finds += self._hint(sighting.url, further)
        return finds

    def _further_in_the_list(self, sighting: Sighting, *, is_mostly_new: bool) -> dict[Clue, list[int]]:
        """A list whose total has changed, though it shows no new URL here, has probably grown at its end."""
        has_grown = sighting.is_an_edit and self._frontier.next_id == sighting.first_new_id
        next_page = next(filter(self._is_no_copy, sighting.later_pages), None) if is_mostly_new or has_grown else None
        paths = {}
        if next_page and is_mostly_new:
            paths[Clue.PAGER] = next_page
        if next_page and has_grown:
            known = queries.paths_starting(self._db, lists.before_the_number(next_page), _MAX_PAGES_OF_A_LIST)
            paths[Clue.END] = lists.last_page(next_page, known)
        return {clue: self._frontier.identify([path]) for clue, path in paths.items()}

    def _is_no_copy(self, path: str) -> bool:
        (url_id,) = self._frontier.identify([path])
        return marks.evidence_for(self._db, Mark.COPY, url_id) is None

    def _hint(self, source: Url, by_clue: dict[Clue, list[int]]) -> int:
        """Returns the finds that this counts as. One is a find even if this crawl has checked its page already."""
        finds = 0
        for clue, ids in by_clue.items():
            kind = HintKind(clue, lists.kind_of_list(source.path))
            hints.add(self._db, ids, kind, self._crawl.first_run)
            finds += 0 if kind in self.distrusted else len(ids)
        return finds

    def _new_urls(self, sighting: Sighting) -> list[int]:
        """A URL with a query or a date is doubtful and no news, unless it is a card or a later page of the list."""
        links = sighting.links
        if links is None or sighting.page.links.mirrored or self._frontier.next_id == sighting.first_new_id:
            return []
        if sighting.previous is None and (self._crawl.is_catching_up or self._crawl.options["max_pages"]):
            return []  # they are new to the crawl, but hardly to the site
        return [
            url_id
            for path, url_id in zip(links.followed, self._frontier.identify(links.followed), strict=True)
            if url_id >= sighting.first_new_id
            and (path in sighting.cards or not has_query_or_date(path) or path in sighting.later_pages)
        ]

    def _count_cards(self, sighting: Sighting) -> int:
        """A list's last page may have few, and yet be where the next one comes."""
        if sighting.links is None:
            return sighting.previous.activity.cards if sighting.previous and sighting.page.links.followed else 0
        cards = len(sighting.cards)
        if cards >= _CARDS_OF_A_LIST or sighting.is_a_later_page:
            return max(cards, _CARDS_OF_A_LIST)
        return cards if sighting.links.is_list else 0

    def _tally(self, sighting: Sighting, lane: Lane, taken: list[HintKind]) -> None:
        previous, page = sighting.previous, sighting.page
        self._finds.checked[lane.label] += 1
        if previous is None:
            self._finds.new += page.is_indexable
            self.setbacks += not page.is_indexable and listings.is_published(self._db, sighting.url.id)
        elif previous.is_indexable and not previous.failure:
            is_gone = not page.is_indexable or (page.facts.says_not_found and not previous.facts.says_not_found)
            was_foretold = any(kind.clue in _OF_A_LOSS for kind in taken)
            self.setbacks += (is_gone or page.failure is not None) and not was_foretold
            self._finds.gone += is_gone
            self._finds.edited += sighting.is_an_edit and not is_gone
