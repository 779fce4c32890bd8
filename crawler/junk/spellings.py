"""URLs that differ only in their slashes, letter case or .html ending, and give the same page."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from urllib.parse import unquote

from crawler.urls.normalise import folder_of, is_index_file
from crawler.urls.parameters import path_part
from storage import queries, relations
from storage.database import Database
from storage.packing import unpack_alternates, unpack_ids
from storage.records import Page


def plain_spelling(target: str) -> str:
    path = path_part(target)
    if is_index_file(path):
        path = folder_of(path)
    segments = filter(None, unquote(path).casefold().split("/"))
    return "/".join(segments).removesuffix(".html").removesuffix(".htm")


def preference(path: str, inbound: int = 0, *, is_start: bool = False) -> tuple[int | str, ...]:
    """The best spelling sorts first."""
    capitals = sum(map(str.isupper, path))
    return not is_start, "?" in path, is_index_file(path), -inbound, len(path), capitals, path


def second_spellings(
    db: Database, start_paths: Sequence[str], is_listed: Callable[[int], bool], links_count: Sequence[int]
) -> Iterator[tuple[int, int]]:
    """Each id with that of the spelling that is listed in its place."""
    groups = [group for ids in relations.by_likeness(db) for group in _spellings_among(db, filter(is_listed, ids))]
    inbound = _count_inbound(db, {url_id for group in groups for url_id in group}, links_count)
    for group in groups:
        paths = queries.with_paths(db, group)
        ranks = {url_id: preference(path, inbound[url_id], is_start=path in start_paths) for url_id, path in paths}
        best = min(group, key=ranks.__getitem__)
        yield from ((url_id, best) for url_id in group if url_id != best)


def _spellings_among(db: Database, alike: Iterable[int]) -> Iterator[list[int]]:
    by_spelling: dict[tuple[str, str], set[int]] = defaultdict(set)
    for url_id, path in queries.with_paths(db, alike):
        by_spelling[plain_spelling(path), path.partition("?")[2]].add(url_id)
    for spellings in by_spelling.values():
        by_identity: dict[int, list[int]] = defaultdict(list)
        for url, page in queries.with_pages(db, spellings) if len(spellings) > 1 else ():
            by_identity[hash(_identity(url.id, page, spellings))].append(url.id)
        yield from (group for group in by_identity.values() if len(group) > 1)


def _identity(url_id: int, page: Page, spellings: set[int]) -> Hashable:
    """Versions for two countries may read alike, and only their hreflang tags tell them apart."""
    hashes = page.content and page.content.blocks.hashes
    links = frozenset(unpack_ids(page.links.followed)) - spellings
    tags = {tag: target for tag, target in unpack_alternates(page.links.alternates) if target in spellings}
    own_tags = frozenset(tag for tag, target in tags.items() if target == url_id and len(set(tags.values())) > 1)
    return page.facts.title, hashes, links, own_tags


def _count_inbound(db: Database, ids: set[int], links_count: Sequence[int]) -> Counter[int]:
    inbound: Counter[int] = Counter()
    for source, links in relations.all_links(db) if ids else ():
        if links_count[source]:
            inbound.update(ids.intersection(links) - {source})
    return inbound
