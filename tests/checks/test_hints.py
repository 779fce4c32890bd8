"""What sources and lists say of a page gets it checked, where its turn would not have come."""

from collections import Counter
from pathlib import Path

import pytest
from checks.shop import SOURCE, Shop
from sites import Answer, html, until, web
from tools import cases, cli, listed, values

LIMITS = {"a budget": {"budget": 20}, "recheck-after": {"recheck_after": "7d"}}


def far_item(shop):
    """It is on a list that every run reads, but too late in the order for a budget of 20."""
    return shop.lists["seeds"][8]


def show_views(shop, path, views):
    shop.items[path].views = views


LIST_HINTS = {
    "a card": lambda shop, path: shop.edit(path, note="Sold out"),
    "a count": lambda shop, path: show_views(shop, path, 8),
    "a gap": Shop.delete,
}
SOURCE_HINTS = {"a later date": Shop.edit, "a drop": lambda shop, path: shop.items.pop(path)}


@cases("limit", LIMITS, quick=1)
@cases("hint", LIST_HINTS)
def test_a_list_hints_a_page(new_shop, days_later, hint, limit):
    path = far_item(new_shop)
    show_views(new_shop, path, 7)
    new_shop.night()
    days_later(1)
    hint(new_shop, path)
    assert new_shop.night(**limit) == new_shop.real_pages()
    assert path in new_shop.site.paths()


@cases("limit", LIMITS)
@cases("hint", SOURCE_HINTS)
def test_a_source_hints_a_page(new_shop, days_later, hint, limit):
    path, other = new_shop.add(days_old=50), new_shop.add(days_old=50)
    new_shop.night(from_sitemap=new_shop.source)
    days_later(1)
    hint(new_shop, other)
    assert new_shop.night(from_sitemap=new_shop.source, **limit) == new_shop.real_pages()
    assert other in new_shop.site.paths()
    assert path not in new_shop.site.paths()


def test_recheck_after_takes_every_hint_of_a_source_though_none_proves_true(serve, days_later):
    site = serve(web(60))
    for lastmod in ("2020-01-01", "2020-02-02"):
        entries = "".join(f"<url><loc>{site.url}{n}</loc><lastmod>{lastmod}</lastmod></url>" for n in range(10, 50))
        Path("source.xml").write_text(f"<urlset>{entries}</urlset>")
        site.log.clear()
        listed(site, from_sitemap="source.xml", recheck_after="7d", workers=1)
        days_later(1)
    assert {f"/{n}" for n in range(10, 50)} < set(site.paths()) < set(web(55))


def test_once_a_page_has_changed_a_return_to_its_older_card_is_a_hint_too(shop, days_later):
    path = shop.lists["tools"][3]
    for note in ("Sold out", "In stock"):
        shop.edit(path, note=note)
        assert "1 hinted" in cli("crawl", shop.site.url, "--budget", 20, "--workers", 1).stderr
        days_later(1)


def test_neither_an_edit_that_no_card_shows_nor_a_shift_is_a_hint(shop):
    path, shifted = far_item(shop), shop.lists["seeds"][9]
    shop.edit(path)
    shop.lists["seeds"].insert(0, shop.lists["seeds"].pop())
    assert shop.night(recheck_after="7d") == shop.real_pages()
    assert not {path, shifted} & set(shop.site.paths())


@cases(("new", "pages"), {"half a page": (5, 1), "a page and over half": (16, 3), "over half": (6, 2)}, quick=2)
def test_a_pager_is_followed_while_over_half_of_the_cards_are_new(serve, days_later, new, pages):
    shop = Shop(serve, {"tools": 40})
    shop.night()
    days_later(1)
    added = {shop.add("tools") for _ in range(new)}
    assert added < shop.night(recheck_after="7d")
    assert set(shop.site.paths()) & shop.list_pages().keys() == set(list(shop.list_pages())[:pages])


@pytest.mark.slow
def test_sources_and_start_pages_go_first_then_new_urls_then_hinted_ones(new_shop, days_later):
    new_shop.night(from_sitemap=new_shop.source)
    days_later(1)
    hinted = new_shop.lists["seeds"][-3:]
    for path in hinted:
        new_shop.edit(path)
    new = [new_shop.add() for _ in range(3)]
    new_shop.night(from_sitemap=new_shop.source, budget=30)
    order = list(dict.fromkeys(new_shop.site.paths()))
    assert set(order[:2]) == {"/", SOURCE}
    assert max(map(order.index, new)) < min(map(order.index, hinted))
    assert max(map(order.index, hinted)) < 2 * (2 + len(new) + len(hinted))


def test_every_fourth_request_goes_to_the_stalest_page_while_new_urls_wait(new_shop, days_later):
    new_shop.night(from_sitemap=new_shop.source)
    days_later(1)
    new = {new_shop.add() for _ in range(50)}
    known = []
    for _night in range(2):
        new_shop.night(from_sitemap=new_shop.source, budget=25)
        turns = new_shop.site.paths()[2:]
        for count in (8, 12, 16, 20):
            assert count // 4 <= sum(path not in new for path in turns[:count]) <= count // 2
        known += [path for path in turns if path not in new]
        days_later(1)
    assert len(set(known)) == len(known)


@pytest.mark.slow
def test_new_urls_and_hints_carry_over_to_the_next_run(shop, days_later):
    new = {shop.add("seeds") for _ in range(3)}
    hinted = set(shop.lists["seeds"][3:10])
    for path in hinted:
        shop.edit(path, note="Sold out")
    shop.night(budget=13)
    first = set(shop.site.paths())
    assert "/seeds/" in first and not hinted <= first
    shop.others["/seeds/"] = Answer(status=500)
    days_later(1)
    assert new < shop.night(budget=34)
    assert hinted < first | set(shop.site.paths())


@pytest.mark.slow
def test_a_kill_loses_no_hint(new_shop, spawn):
    """The list has been read and stored by then, so the next run finds nothing new in it."""
    site, path = new_shop.site, far_item(new_shop)
    new_shop.night()
    new_shop.edit(path, note="Sold out")
    new_shop.others[path] = html(wait=30)
    site.log.clear()
    process = spawn("crawl", site.url, "--budget", 20, "--workers", 1)
    until(lambda: site.asked(path) and "Its last answer differs" in " ".join(cli("why", "/seeds/").stdout.split()))
    process.kill()
    process.wait()
    new_shop.others.clear()
    new_shop.night(budget=20)
    assert values("lastmod", site)[path]


def test_view_counts_lose_trust_and_other_cards_keep_it(serve, days_later):
    shop = Shop(serve, {"tools": 60}, per_page=60)
    asked = []
    for views in range(100, 104):
        for path in shop.items:
            show_views(shop, path, views)
        shop.night(recheck_after="30d")
        asked.append(len(shop.items.keys() & shop.site.paths()))
        days_later(1)
    assert asked[1] >= 10
    assert max(asked[2:]) <= 60 / 10
    path = shop.lists["tools"][-2]
    shop.edit(path, note="Sold out")
    shop.night(recheck_after="30d")
    assert values("lastmod", shop.site)[path]


def test_a_change_in_a_list_alone_needs_no_confirming_request(serve, days_later):
    """The first two lists are asked for twice, to see that their kind does not differ on every request."""
    shop = Shop(serve, {"tools": 80})
    shop.night()
    days_later(1)
    tools = shop.lists["tools"]
    tools.insert(0, tools.pop())
    shop.night(budget=30)
    times = Counter(path for path in shop.site.paths() if "/page/" in path)
    assert len(times) == 7
    assert times.total() <= 7 + 2


@pytest.mark.slow
def test_a_page_that_is_often_edited_comes_to_be_checked_more_often(shop, days_later):
    busy, still = shop.lists["seeds"][-2:]
    asked = Counter()
    for night in range(14):
        shop.edit(busy)
        shop.night(budget=200 if night < 3 else 24)
        asked.update(set(shop.site.paths()) if night >= 3 else ())
        days_later(1)
    assert asked[busy] >= 2 * asked[still] > 0
