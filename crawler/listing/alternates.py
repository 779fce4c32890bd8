"""hreflang, verified: search engines ignore a pair that does not name each other."""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from crawler.listing.verdicts import Verdicts
from crawler.sitemaps.fields import normalise_language
from crawler.urls.normalise import MAX_LENGTH, MIN_LENGTH
from storage import queries
from storage.packing import unpack_alternates
from storage.records import Target


@dataclass(frozen=True)
class Dropped:
    tag: str
    target: Target
    why: str


class LanguageGroup(NamedTuple):
    urls: dict[str, str]  # by tag
    dropped: list[Dropped]  # what the page declared in vain


class Alternates:
    def __init__(self, verdicts: Verdicts, root: str) -> None:
        self._db = verdicts.db
        self._verdicts = verdicts
        self._root = root
        self._declared_by = lru_cache(maxsize=2000)(self._load_declared)
        self._url_of = lru_cache(maxsize=20_000)(self._load_url)

    def verify(self, url_id: int, packed: str | None) -> LanguageGroup:
        """The alternates that count for a listed page, and those that are dropped."""
        declared, dropped = self._valid(packed)
        group: dict[str, Target] = {}
        for tag, target in declared.items():
            if why := self._why_dropped(url_id, target):
                dropped.append(Dropped(tag, target, why))
            else:
                group[tag] = target
        if set(group.values()) <= {url_id}:
            return LanguageGroup({}, dropped)
        if url_id not in group.values():  # it takes the tags that the others give it
            own_tags = [tag for target in group.values() for tag in self._tags_for(url_id, given_by=target)]
            group = dict.fromkeys(own_tags, url_id) | group
        return LanguageGroup({tag: self._url_of(group[tag]) for tag in sorted(group)}, dropped)

    def language_of(self, url_id: int, packed: str | None, html_language: str | None) -> str | None:
        """The hreflang that a page gives itself, whether or not its alternates name it back; or else that of <html>."""
        if packed is None:
            return html_language
        declared, _ = self._valid(packed)
        tags = sorted(tag for tag, target in declared.items() if target == url_id and tag != "x-default")
        agreeing = [tag for tag in tags if tag.lower() == html_language]
        return next(iter(agreeing or tags), html_language)

    def _why_dropped(self, url_id: int, target: Target) -> str | None:
        if isinstance(target, str) or target == url_id:
            return None
        if rule := self._verdicts.rule_besides_include(target):
            return f"it is not listed ({rule.label})"
        if not self._tags_for(url_id, given_by=target):
            return "it does not name this page back"
        return None

    def _tags_for(self, url_id: int, *, given_by: Target) -> list[str]:
        if isinstance(given_by, str):
            return []
        return [tag for tag, target in self._declared_by(given_by).items() if target == url_id]

    def _valid(self, packed: str | None) -> tuple[dict[str, Target], list[Dropped]]:
        """The valid tags that a page gives to one URL each, followed through redirects; and the rest."""
        ends_by_tag: dict[str, list[Target]] = defaultdict(list)
        dropped = []
        for written, target in unpack_alternates(packed):
            tag = normalise_language(written)
            end = self._verdicts.aliases.lands_on(target) if isinstance(target, int) else target
            if not tag:
                dropped.append(Dropped(written, target, "the tag is not valid"))
            elif isinstance(end, str) and not MIN_LENGTH <= len(end) <= MAX_LENGTH:
                dropped.append(Dropped(written, target, "the URL's length is outside the protocol's limits"))
            elif end not in ends_by_tag[tag]:
                ends_by_tag[tag].append(end)
        valid = {}
        for tag, ends in ends_by_tag.items():
            if len(ends) == 1:
                valid[tag] = ends[0]
            else:
                dropped += [Dropped(tag, end, "the tag is given to more than one URL") for end in ends]
        return valid, dropped

    def _load_declared(self, url_id: int) -> dict[str, Target]:
        valid, _ = self._valid(queries.alternates_of(self._db, url_id))
        return valid

    def _load_url(self, target: Target) -> str:
        return target if isinstance(target, str) else self._root + queries.url_by_id(self._db, target).published_path
