"""hreflang, verified: search engines ignore a pair that does not name each other."""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

from crawler.listing.verdicts import Verdicts
from crawler.sitemaps.fields import MIN_LENGTH
from crawler.sitemaps.languages import normalise_language
from crawler.urls.normalise import MAX_LENGTH
from storage import queries
from storage.database import Database
from storage.records import unpack_alternates

Target = int | str  # an id, or a URL on another site


@dataclass(frozen=True)
class Dropped:
    tag: str
    target: Target
    why: str


class Alternates:
    def __init__(self, db: Database, verdicts: Verdicts, root: str) -> None:
        self._db, self._verdicts, self._root = db, verdicts, root
        self._claims_of = lru_cache(maxsize=2000)(self._load_claims)
        self._url_of = lru_cache(maxsize=20_000)(self._load_url)

    def verify(self, url_id: int, packed: str | None) -> tuple[dict[str, str], list[Dropped]]:
        """A listed page's language group, by tag, and what it declared in vain."""
        group, dropped = self._claims(packed)
        called: dict[str, Target] = {}
        for tag, target in list(group.items()):
            if isinstance(target, str) or target == url_id:
                continue
            if reason := self._verdicts.reason(target):
                dropped.append(Dropped(tag, group.pop(tag), f"it is not listed ({reason})"))
            elif names := [name for name, other in self._claims_of(target).items() if other == url_id]:
                called |= dict.fromkeys(names, url_id)
            else:
                dropped.append(Dropped(tag, group.pop(tag), "it does not name this page back"))
        if set(group.values()) <= {url_id}:
            return {}, dropped
        if url_id not in group.values():
            group = called | group
        return {tag: self._url_of(target) for tag, target in sorted(group.items())}, dropped

    def _claims(self, packed: str | None) -> tuple[dict[str, Target], list[Dropped]]:
        """The valid tags that a page gives to one URL each, followed through redirects."""
        targets: dict[str, list[Target]] = defaultdict(list)
        dropped = []
        for written, target in unpack_alternates(packed):
            end = self._verdicts.lands_on(target) if isinstance(target, int) else target
            if not (tag := normalise_language(written)):
                dropped.append(Dropped(written, target, "the tag is not valid"))
            elif isinstance(end, str) and not MIN_LENGTH <= len(end) <= MAX_LENGTH:
                dropped.append(Dropped(written, target, "the URL's length is outside the protocol's limits"))
            elif end not in targets[tag]:
                targets[tag].append(end)
        for tag, ends in targets.items():
            dropped += [Dropped(tag, end, "the tag is given to more than one URL") for end in ends if len(ends) > 1]
        return {tag: ends[0] for tag, ends in targets.items() if len(ends) == 1}, dropped

    def _load_claims(self, url_id: int) -> dict[str, Target]:
        return self._claims(queries.alternates_of(self._db, url_id))[0]

    def _load_url(self, target: Target) -> str:
        return target if isinstance(target, str) else self._root + queries.url_by_id(self._db, target).path
