"""Learns the parameters that name a visit and not a page: session ids, cache busters, and the page to come back to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import unquote

from crawler.junk.questions import Allowance, Ask
from crawler.parse.page import ParsedPage
from crawler.urls.normalise import folder_of
from crawler.urls.parameters import Parameter, VolatileId, parameters_of, path_part, without_ids, without_parameter
from crawler.urls.scope import Scope
from storage import marks, queries
from storage.database import Database
from storage.marks import LearnedId
from storage.packing import unpack_ids
from storage.records import Blocks, Url
from storage.state import State

WITNESSES = 3
FIRST_TEST_AT = 40  # pages with the parameter; then at four times as many, and so on
MAX_NAMES = 1000

_ADDRESS = r"(?:/|https?:|.*%[23]F).*"
_is_token = re.compile(r"(?=.*\d).{8,}|.{16,}").fullmatch
_ALPHABETS = ("[0-9.]", "[0-9a-f-]", "[0-9A-F-]", "[0-9a-z-]", "[0-9A-Z-]", ".")  # narrowest first
_LEEWAY = 2  # in the length of a value


def volatile_ids(db: Database) -> list[VolatileId]:
    return [VolatileId(learned.name, learned.pattern) for learned in marks.learned_ids(db)]


def adopt_id(db: Database, learned: LearnedId, scope: Scope) -> None:
    """Removes it from the URLs that were met so far. A new walk has to follow."""
    scope = scope._replace(volatile_ids=(VolatileId(learned.name, learned.pattern),))
    candidates = queries.paths_containing(db, f"{learned.name}=")
    ids = {url_id for url_id, path in candidates if scope.without_ids(path) != path}
    fetched = sum(url.id in ids for url in queries.answered_urls(db))
    marks.learn_id(db, learned._replace(urls_not_fetched=len(ids) - fetched), ids)


def forget_ids_that_matter(state: State, ask: Ask) -> None:
    for learned in marks.learned_ids(state.db):
        if IdTest(state.db, state.crawl.site, ask).has_come_to_matter(learned):
            with state.transaction():
                marks.forget_id(state.db, learned)


def values_like(values: Sequence[str]) -> str:
    """As a regular expression."""
    if all(re.fullmatch(_ADDRESS, value) for value in values):
        return _ADDRESS
    lengths = [len(value) for value in values]
    alphabet = next(alphabet for alphabet in _ALPHABETS if re.fullmatch(f"{alphabet}+", "".join(values)))
    return f"{alphabet}{{{max(1, min(lengths) - _LEEWAY)},{max(lengths) + _LEEWAY}}}"


def is_own_address(value: str, site: str, path: str) -> bool:
    from_folder = path.removeprefix(folder_of(path))
    addresses = (site + path, path, from_folder, f"./{from_folder}")
    own = {unquote(whole) for address in addresses for whole in (address, path_part(address))}
    return not own.isdisjoint([unquote(value), unquote(unquote(value))])


def _hashes(blocks: Blocks) -> set[int]:
    return {*unpack_ids(blocks.hashes), blocks.link_texts}


def is_alike_but_for_noise(blocks: Blocks, first: Blocks, second: Blocks) -> bool:
    """`first` and `second` are two answers of one URL, so what differs between them is noise."""
    steady = _hashes(first) & _hashes(second)
    noise = len(_hashes(first) - steady)
    return noise < len(steady) and steady <= _hashes(blocks) and len(_hashes(blocks) - steady) <= noise


class IdWitness(NamedTuple):
    """A fetched page whose URL has the parameter."""

    url: Url
    parameter: Parameter
    rest: int  # a hash of the URL without the parameter


@dataclass
class _Tally:
    pages: int = 0
    next_test_at: int = FIRST_TEST_AT
    was_tested: bool = False
    latest: list[IdWitness] = field(default_factory=list)

    def add(self, witness: IdWitness) -> None:
        """The latest witnesses are kept, but one whose page comes again under another value goes first."""
        self.pages += 1
        self.latest.append(witness)
        if len(self.latest) > WITNESSES:
            rests = [kept.rest for kept in self.latest]
            repeated = [at for at, rest in enumerate(rests) if rest in rests[at + 1 :]]
            del self.latest[repeated[0] if repeated else 0]

    @property
    def is_due(self) -> bool:
        if self.pages >= self.next_test_at:
            return True
        if self.was_tested or len(self.latest) < WITNESSES:
            return False
        values = [witness.parameter.value for witness in self.latest]
        is_shared_token = len(set(values)) == 1 and bool(_is_token(values[0]))
        return is_shared_token or values_like(values) == _ADDRESS


class ParameterWatch:
    """Says when a parameter has been on enough pages to be worth a test."""

    def __init__(self) -> None:
        self._tallies: dict[str, _Tally] = {}
        self.due: dict[str, _Tally] = {}

    def note_page(self, url: Url) -> None:
        parameters = {parameter.name: parameter for parameter in parameters_of(url.path)}.values()
        # The hashes are added up, so that each can be taken out again without reading the URL anew.
        whole = hash(path_part(url.path)) + sum(map(hash, parameters))
        for parameter in parameters:
            if parameter.value and (parameter.name in self._tallies or len(self._tallies) < MAX_NAMES):
                tally = self._tallies.setdefault(parameter.name, _Tally())
                tally.add(IdWitness(url, parameter, whole - hash(parameter)))
                if tally.is_due:
                    self.due[parameter.name] = tally

    def take_due_test(self) -> list[IdWitness]:
        """The witnesses of the parameter with the longest value, which is the likeliest to be an id."""
        name = max(self.due, key=lambda name: len(self.due[name].latest[-1].parameter.value))
        tally = self.due.pop(name)
        tally.was_tested = True
        tally.next_test_at = max(FIRST_TEST_AT, 4 * tally.pages)
        return tally.latest


@dataclass
class IdTest:
    db: Database
    site: str
    ask: Ask

    def learn(self, witnesses: Sequence[IdWitness], allowance: Allowance) -> LearnedId | None:
        last = witnesses[-1]
        volatile = VolatileId(last.parameter.name, values_like([witness.parameter.value for witness in witnesses]))
        if self._tells_pages_apart(volatile):
            return None
        evidence = self._why_volatile(last) if all(map(self._answers_alike_without, witnesses)) else None
        if evidence is None:
            allowance.note_miss()
            return None
        return LearnedId(*volatile, evidence, last.url.path)

    def has_come_to_matter(self, learned: LearnedId) -> bool:
        reply = self.ask(learned.example)
        if reply is None or reply.page is None:
            return False
        bare = self._page_without(learned.name, learned.example)
        return bare is not None and not self._is_alike(reply.page.blocks, bare, learned.name, learned.example)

    def _tells_pages_apart(self, volatile: VolatileId) -> bool:
        """Whether two stored URLs that differ only in it have different titles. That takes no request."""
        titles: dict[str, str | None] = {}
        pages = queries.titles_of_paths_containing(self.db, f"{volatile.name}=")
        return any(titles.setdefault(without_ids(path, [volatile]), title) != title for path, title in pages)

    def _answers_alike_without(self, witness: IdWitness) -> bool:
        page = queries.page_by_id(self.db, witness.url.id)
        bare = self._page_without(witness.parameter.name, witness.url.path)
        if page is None or page.content is None or bare is None or bare.facts.title != page.facts.title:
            return False
        return self._is_alike(page.content.blocks, bare, witness.parameter.name, witness.url.path)

    def _is_alike(self, blocks: Blocks, bare: ParsedPage, name: str, path: str) -> bool:
        if _hashes(blocks) == _hashes(bare.blocks):
            return True
        again = self._page_without(name, path)
        return again is not None and is_alike_but_for_noise(blocks, bare.blocks, again.blocks)

    def _page_without(self, name: str, path: str) -> ParsedPage | None:
        """Asks for the path without the parameter. The site may then hand out its id by a redirect."""
        bare_path = without_parameter(path, name)
        reply = self.ask(bare_path)
        if reply and reply.redirects_to and without_parameter(reply.redirects_to, name) == bare_path:
            reply = self.ask(reply.redirects_to)
        return reply.page if reply else None

    def _why_volatile(self, witness: IdWitness) -> str | None:
        name, value = witness.parameter
        referrer = queries.url_if_known(self.db, witness.url.parent)
        if referrer is None:
            return None
        if is_own_address(value, self.site, referrer.path):
            return "its value is the address of the page that has the link"
        bare_path = without_parameter(referrer.path, name)
        before = {value} if bare_path == referrer.path else self._values_on(bare_path, name)
        now = self._values_on(bare_path, name)
        if before and now and before.isdisjoint(now):
            return f"{bare_path}, fetched twice, gave its links different values"
        return None

    def _values_on(self, path: str, name: str) -> set[str]:
        """Those that the page's links give the parameter."""
        page = self._page_without(name, path)
        links = page.links.followed if page else ()
        return {parameter.value for link in links for parameter in parameters_of(link) if parameter.name == name}
