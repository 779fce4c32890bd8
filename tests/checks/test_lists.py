"""What a list's cards say of their pages: changed cards, gaps and pagers."""

from tools import cases, parsed

from crawler.checks.lists import gaps, has_earlier_page, kind_of_list, last_page, later_pages, with_new_card
from storage import hints
from storage.hints import Clue


def card(text):
    items = "".join(f"<li><a href=/{name}>A fine {name}</a> {text}</li>" for name in ("spade", "rake", "hoe"))
    return parsed(f"<main><ul>{items}</ul></main>").links.cards["/spade"]


def next_page(path, links):
    return next(iter(later_pages(path, links)), None)


def having_seen(*texts):
    seen = []
    for text in texts:
        seen, _ = with_new_card(seen, card(text))
    return seen


@cases(
    ("before", "text", "clue"),
    {
        "the first card": ([], "In stock", Clue.FIRST_CARD),
        "other words": (["In stock"], "Sold out", Clue.CARD),
        "another price": (["$12.00"], "$9.50", Clue.CARD),
        "another count": (["12 views"], "13 views", Clue.COUNT),
        "another count in an older card": (["12 views", "Sold out"], "13 views", Clue.COUNT),
    },
)
def test_a_card_that_was_not_seen_is_a_clue(before, text, clue):
    assert with_new_card(having_seen(*before), card(text))[1] is clue


def test_the_last_four_cards_are_kept_and_counts_push_none_out():
    colours = ["red", "green", "blue", "black", "white"]
    assert having_seen(*colours) == [card(text) for text in ("white", "black", "blue", "green")]
    assert card("red") in having_seen("red", *(f"{views} views" for views in range(10, 20)))


def test_cards_are_read_back_for_their_own_url(db):
    hints.save_cards(db, 7, having_seen("red", "green"))
    hints.save_cards(db, 2, having_seen("blue"))
    stored = [list(cards) for cards in hints.latest_cards(db, [2, 3, 7, 900])]
    assert stored == [[card("blue")], [], [card("green"), card("red")], []]


@cases(
    ("now", "expected"),
    {
        "no change": ([1, 2, 3, 4, 5], []),
        "one from the middle": ([1, 2, 4, 5, 6], [3]),
        "two neighbours": ([1, 4, 5, 6, 7], [2, 3]),
        "a shift down": ([8, 9, 1, 2, 3], []),
        "a shift up": ([3, 4, 5, 6, 7], []),
        "a shift and a gap": ([8, 9, 1, 3, 4], [2]),
        "another order": ([5, 3, 1, 2, 4], []),
        "only one stays": ([3, 6, 7, 8, 9], []),
        "none stays": ([6, 7, 8, 9, 10], []),
        "an empty list": ([], []),
    },
)
def test_a_gap_is_a_card_that_vanished_from_between_two_that_stayed(now, expected):
    assert gaps([1, 2, 3, 4, 5], now) == expected


@cases(
    ("path", "links", "expected"),
    {
        "WordPress": ("/blog/", ["/blog/page/9/", "/blog/page/2/", "/about/"], "/blog/page/2/"),
        "its start page": ("/", ["/page/3/", "/page/2/"], "/page/2/"),
        "a later page": ("/blog/page/9/", ["/blog/", "/blog/page/8/", "/blog/page/10/"], "/blog/page/10/"),
        "the last page": ("/blog/page/9/", ["/blog/", "/blog/page/8/"], None),
        "Shopify": ("/collections/all", ["/collections/all?page=2"], "/collections/all?page=2"),
        "a query's next": ("/c?page=2", ["/c?page=1", "/c?page=10", "/c?page=3"], "/c?page=3"),
        "phpBB": ("/viewforum.php?f=2", ["/viewforum.php?f=2&start=25"], "/viewforum.php?f=2&start=25"),
        "phpBB, with a link to the next forum": (
            "/viewforum.php?f=2&start=25",
            ["/viewforum.php?f=3", "/viewforum.php?f=2&start=50"],
            "/viewforum.php?f=2&start=50",
        ),
        "XenForo": ("/forums/news.2/", ["/forums/news.2/page-2", "/forums/help.3/"], "/forums/news.2/page-2"),
        "Pelican": ("/index.html", ["/index2.html"], "/index2.html"),
        "Jekyll": ("/blog/", ["/blog/page2/"], "/blog/page2/"),
        "another list's pager": ("/blog/", ["/news/page/2/"], None),
        "a year's archive": ("/blog/", ["/blog/2024/"], None),
    },
)
def test_the_next_page_of_a_list(path, links, expected):
    assert next_page(path, links) == expected


@cases(
    ("path", "links", "expected"),
    {
        "a page size": ("/c?page=2", ["/c?page=2&limit=48", "/c?page=3"], "/c?page=3"),
        "a filter by a number": ("/c", ["/c?in_stock=1", "/c?page=2"], "/c?page=2"),
        "a link to page 1": ("/blog/", ["/blog/page/1/", "/blog/page/2/"], "/blog/page/2/"),
        "a query for page 1": ("/c", ["/c?page=1", "/c?page=2"], "/c?page=2"),
    },
)
def test_another_view_of_the_same_page_is_not_the_next(path, links, expected):
    assert next_page(path, links) == expected


def test_a_page_knows_whether_one_comes_before_it_and_which_known_page_is_the_last():
    assert has_earlier_page("/blog/page/2/", ["/blog/", "/blog/page/3/"])
    assert not has_earlier_page("/blog/", ["/about/", "/blog/page/2/"])
    assert last_page("/blog/page/2/", ["/blog/page/9/", "/blog/page/10/", "/blog/page/11/feed/"]) == "/blog/page/10/"


@cases(
    ("path", "other", "is_alike"),
    {
        "two tags": ("/tag/a/", "/tag/b/page/2/", True),
        "two years": ("/2024/05/", "/2025/01/", True),
        "two pages of a query": ("/forum?page=2", "/forum", True),
        "a blog and a forum": ("/blog/a/", "/forum/a/", False),
        "the start page": ("/", "/blog/", False),
    },
)
def test_lists_in_one_folder_are_of_one_kind(path, other, is_alike):
    assert (kind_of_list(path) == kind_of_list(other)) is is_alike
