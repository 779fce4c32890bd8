from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from crawler.listing import sparse

IDS = st.integers(1, 19)


@given(st.dictionaries(IDS, IDS), st.lists(IDS))
def test_many_ids_are_mapped_as_each_is_alone(others, ids):
    id_map = sparse.IdMap(20)
    with patch.object(sparse, "_FEW", 3):
        for url_id, other in others.items():
            id_map[url_id] = other
    assert id_map.of_each(ids) == {others.get(url_id, url_id) for url_id in ids}
