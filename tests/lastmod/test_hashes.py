from collections import Counter
from random import Random

from hypothesis import given
from hypothesis import strategies as st

from crawler.lastmod.comparison import MAX_HASHES, came_and_went, pack_hashes

SIZES = st.integers(0, 3 * MAX_HASHES) | st.integers(MAX_HASHES - 2, MAX_HASHES + 2)


def random_hashes(size, seed):
    dice = Random(seed)
    return [dice.getrandbits(32) for _ in range(size)]


@given(SIZES, st.integers())
def test_one_block_is_named_exactly_on_a_page_of_any_length(size, seed):
    block, *others = random_hashes(size + 1, seed)
    assert came_and_went(pack_hashes(others), Counter([block, *others])) == ([block], [])
    assert came_and_went(pack_hashes([block, *others]), Counter(others)) == ([], [block])


def test_a_new_template_is_named_exactly_on_nearly_all_long_pages():
    exact = 0
    for seed in range(100):
        blocks = random_hashes(1020, seed)
        came, went = came_and_went(pack_hashes(blocks[:1010]), Counter(blocks[10:]))
        exact += (set(came), set(went)) == (set(blocks[1010:]), set(blocks[:10]))
    assert exact >= 98


@given(SIZES, SIZES, SIZES, st.integers())
def test_any_difference_shows_and_nothing_else_does(kept, gone, new, seed):
    blocks = random_hashes(kept + gone + new, seed)
    before = pack_hashes(blocks[: gone + kept])
    assert any(came_and_went(before, Counter(blocks[gone:]))) is bool(gone or new)
    assert len(before.packed) <= 4 * MAX_HASHES
