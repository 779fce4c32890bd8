"""Redirects and canonicals, as a graph of ids."""

from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st
from tools import cases

from crawler.listing.aliases import Aliases, CanonicalFault, IdMap
from storage.records import Answer, Outcome
from storage.summaries import Pointer

ELSEWHERE = "https://example.org/"
SIZE = 30


def aliases(canonicals, redirects=(), gone=()):
    """A redirect to None has no valid Location."""
    redirects = dict(redirects)
    pointers = [Pointer(page, Outcome.PAGE, target) for page, target in canonicals.items()]
    pointers += [Pointer(page, Outcome.REDIRECT, target) for page, target in redirects.items() if target]

    def answer_of(url_id):
        if url_id in redirects:
            return Answer(Outcome.REDIRECT, 301)
        return Answer(Outcome.HTTP_ERROR, 404) if url_id in gone else Answer(Outcome.PAGE, 200)

    return Aliases(SIZE, pointers, answer_of)


@cases(
    ("graph", "stands_for", "fault"),
    {
        "a canonical": (aliases({1: 2}), 2, None),
        "through a redirect and a canonical": (aliases({1: 2, 3: 4}, {2: 3}), 4, None),
        "to another site": (aliases({1: ELSEWHERE}), 1, None),
        "redirected to another site": (aliases({1: 2}, {2: ELSEWHERE}), 2, None),
        "redirected back": (aliases({1: 2}, {2: 1}), 1, CanonicalFault.COMES_BACK),
        "into a redirect loop": (aliases({1: 2}, {2: 3, 3: 2}), 1, CanonicalFault.NO_END),
        "to a redirect that leads nowhere": (aliases({1: 2}, {2: None}), 1, CanonicalFault.NO_END),
        "to a 404": (aliases({1: 2}, gone={2}), 1, CanonicalFault.GONE),
        "in a loop": (aliases({1: 2, 2: 1}), 1, CanonicalFault.LOOP),
        "into a loop": (aliases({1: 2, 2: 3, 3: 2}), 2, None),
        "a chain of 20": (aliases({n: n + 1 for n in range(1, 21)}), 21, None),
        "a chain of 21": (aliases({n: n + 1 for n in range(1, 22)}), 1, CanonicalFault.TOO_LONG),
    },
)
def test_what_a_page_with_a_canonical_stands_for(graph, stands_for, fault):
    assert (graph.final_targets()[1], graph.canonical_fault(1)) == (stands_for, fault)


def test_a_link_lands_through_redirects_and_duplicates_but_not_canonicals():
    graph = aliases({3: 4}, {1: 2})
    graph.add_duplicate(2, 3)
    assert (graph.lands_on(1), graph.final_targets()[1]) == (3, 4)


ids = st.integers(1, 8)


@given(st.dictionaries(ids, st.tuples(st.booleans(), ids)))
def test_in_any_graph_what_a_url_stands_for_stands_for_itself(edges):
    canonicals = {page: target for page, (is_canonical, target) in edges.items() if is_canonical}
    redirects = {page: target for page, (is_canonical, target) in edges.items() if not is_canonical}
    final = aliases(canonicals, redirects).final_targets()
    assert [final[target] for target in final] == list(final)


@given(st.dictionaries(st.integers(1, 19), st.integers(1, 19)), st.lists(st.integers(1, 19)))
def test_many_ids_are_mapped_as_each_is_alone(others, ids):
    id_map = IdMap(20)
    with patch("crawler.listing.aliases._FEW", 3):
        for url_id, other in others.items():
            id_map[url_id] = other
    assert id_map.of_each(ids) == {others.get(url_id, url_id) for url_id in ids}
