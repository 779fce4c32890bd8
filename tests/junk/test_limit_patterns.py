import re

from tools import cases

from crawler.junk.limits import KINDS
from storage.records import UrlState


@cases(
    ("state", "trapped", "innocent"),
    {
        "a repeating path": (UrlState.REPEATING_PATH, "/x/a/b/a/b/a/b/a/b/", "/x/a/b/"),
        "a long URL": (UrlState.LONG_URL, "/find?q=" + "x" * 3000, "/find?q=1"),
        "a calendar": (UrlState.ENDLESS_LEVELS, "/events/2093/04", "/events/"),
        "a catch-all page": (UrlState.MIRRORED_LINK, "/e/1/more/more/", "/e/1/"),
    },
)
def test_a_traps_pattern_matches_it_and_spares_its_neighbour(state, trapped, innocent):
    pattern = KINDS[state].pattern(trapped)
    assert re.search(pattern, trapped)
    assert not re.search(pattern, innocent)
