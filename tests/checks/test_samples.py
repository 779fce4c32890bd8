"""The few pages that a run checks speak for the rest: to the guard, and about a shared block."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest
from checks.shop import DEPLOYS, Shop
from sites import Answer, html, hub, moved, pages, web
from tools import cases, cli, listed, slow, status, urls_in, values

import crawler
from crawler.listing.sample import Sample, Samples
from crawler.publish.guard import samples_shrink_too_much


def sample(lost, size):
    return Sample(size, Counter(noindex=lost))


@cases(
    ("lost", "size", "total", "percent", "usual", "is_refused"),
    {
        "all of a sample": (50, 50, 100_000, 10, 0, True),
        "all of five": (5, 5, 100_000, 10, 0, True),
        "four pages": (4, 4, 100_000, 10, 0, False),
        "no sample": (0, 0, 100_000, 10, 0, False),
        "under the limit": (90, 1000, 100_000, 10, 0, False),
        "well over the limit": (150, 1000, 100_000, 10, 0, True),
        "the same share of a few, which may be chance": (6, 40, 100_000, 10, 0, False),
        "a higher limit": (150, 1000, 100_000, 20, 0, False),
        "no limit": (1000, 1000, 100_000, 100, 0, False),
        "as much as the last sample lost": (300, 1000, 100_000, 10, 0.3, False),
        "far more than that": (600, 1000, 100_000, 10, 0.3, True),
        "what a whole refresh of a small site may lose": (12, 40, 50, 10, 0, False),
        "most of a small site": (8, 10, 12, 10, 0, True),
    },
)
def test_a_samples_loss_is_judged_as_the_sites(lost, size, total, percent, usual, is_refused):
    assert samples_shrink_too_much(Samples(sample(lost, size)), total, percent, usual) is is_refused


@cases(
    ("at_random", "is_refused"),
    {
        "few are lost": (sample(2, 20), False),
        "many are": (sample(3, 20), True),
        "too few to tell": (sample(0, 9), True),
    },
)
def test_pages_at_random_overrule_a_sample_from_one_section(at_random, is_refused):
    assert samples_shrink_too_much(Samples(sample(30, 60), at_random), 1000, 10, 0) is is_refused


@pytest.mark.parametrize(("lost", "size", "expected"), [(0, 2, False), (2, 9, True), (1, 12, False), (25, 100, False)])
def test_a_small_sample_with_a_loss_suggests_a_bad_night(lost, size, expected):
    assert Samples(sample(lost, size)).suggest_a_bad_night(0.1) is expected


def test_where_heavy_losses_are_expected_chance_suggests_no_bad_night():
    assert not Samples(sample(9, 10)).suggest_a_bad_night(0.7)
    assert Samples(sample(90, 100)).suggest_a_bad_night(0.7)


@cases(
    ("lost", "before", "is_forced", "expected"),
    {
        "it rises slowly": (50, 0.1, False, 0.12),
        "unless it is forced": (50, 0.1, True, 0.5),
        "it falls by the share of the site that was checked": (0, 0.5, False, 0.4),
    },
)
def test_the_usual_loss(lost, before, is_forced, expected):
    assert Samples(sample(lost, 100)).usual_loss_after(before, 1000, is_forced=is_forced) == pytest.approx(expected)


@cases("before", {"a redirect the other way": moved("/a"), "404": Answer(status=404)})
def test_a_page_that_moves_is_listed_whatever_its_new_url_answered_before(serve, days_later, before):
    site = serve(web(60) | {"/": html("/a", "/a/", "/1", "/2", "/3"), "/a": html(text="A"), "/a/": before})
    listed(site)
    site.answers |= {"/a": moved("/a/"), "/a/": html(text="A")}
    for _night in range(6):
        days_later(1)
        sitemap = listed(site, budget=30) & {"/a", "/a/"}
        assert len(sitemap) == 1
    assert sitemap == {"/a/"}


def test_soft_404s_in_many_folders_leave_though_few_requests_are_kept_for_them(serve, days_later):
    answers = pages(*(f"/{folder}/{name}" for folder in "abcdefgh" for name in "uvwxyz"))
    site = serve(hub(answers), fallback=html(text="<h1>Page not found</h1>"))
    listed(site)
    gone = {f"/{folder}/u" for folder in "abcd"}
    site.answers = {path: answer for path, answer in site.answers.items() if path not in gone}
    for _night in range(8):
        days_later(1)
        sitemap = listed(site, budget=25)
    assert sitemap == {"/", *answers} - gone


def test_a_box_that_changes_daily_moves_no_date_on_a_budget_nor_in_the_whole_refresh_after(serve, days_later):
    paths = [f"/post/{number}" for number in range(60)]
    site = serve({})
    for budget, tip in zip([None, 30, 30, 30, 30, None], ["Dig", "Sow", "Weed", "Prune", "Mulch", "Rake"], strict=True):
        site.answers = hub({path: html(text=f"<p>About {path}</p><p>{tip} today.</p>") for path in paths})
        listed(site, budget=budget)
        assert not any(values("lastmod", site).values())
        days_later(1)


def test_a_box_for_each_section_moves_no_date_though_few_pages_of_each_are_checked(serve, days_later):
    sections = ["tools", "seeds", "pots", "books"]
    site = serve({})
    for night, offer in enumerate(["Ten", "Half", "Half", "Free", "Free", "Two", "Two"]):
        site.answers = hub(
            {
                f"/{section}/{number}": html(text=f"<p>About {section} {'x' * number}</p><p>{offer} in {section}!</p>")
                for section in sections
                for number in range(22)
            }
        )
        listed(site, budget=24 if night else None)
        assert not any(values("lastmod", site).values())
        days_later(1)


def test_a_count_that_other_pages_share_waits_for_them_and_a_lone_one_is_dated(serve, days_later):
    def topics(posts, stock):
        answers = {f"/topic/{name}": html(text=f"<p>About {name}</p><p>Posts: {posts}</p>") for name in "abcdefghijklm"}
        answers |= {f"/topic/{name}x": html(text=f"<p>About {name}x</p>") for name in "abcdefghijklmnopqrstuvwxyz"}
        return hub(answers | {"/topic/z": html(text=f"<p>About z</p><p>Left: {stock}</p>")})

    site = serve(topics(27, 9))
    listed(site)
    site.answers = topics(28, 8)
    for _night in range(12):
        days_later(1)
        listed(site, budget=12)
    assert [path for path, date in values("lastmod", site).items() if date] == ["/topic/z"]


def refused_night(shop, fault, budget=24):
    """The items that gave a bad answer."""
    shop.break_items(fault)
    with pytest.raises(crawler.PublishRefused, match="checked with no hint"):
        shop.night(budget=budget)
    return shop.items.keys() & shop.site.paths()


def sitemap_after(shop, **options):
    with suppress(crawler.CrawlPaused, crawler.PublishRefused):
        shop.night(**options)
    return set(urls_in(origin=shop.site.origin))


@pytest.mark.parametrize("fault", ["noindex", slow("404")])
def test_a_bad_sample_is_refused_though_it_is_few_of_the_sitemaps_pages(shop, days_later, fault):
    old = Path("sitemap.xml").read_bytes()
    assert len(refused_night(shop, fault)) <= 20
    days_later(1)
    refused_night(shop, fault)
    assert Path("sitemap.xml").read_bytes() == old
    assert status()["listed"] == 67


def test_hinted_pages_are_no_part_of_the_sample(shop):
    for path in shop.lists["tools"][1:8]:
        shop.delete(path)
    assert shop.night(budget=24) == shop.real_pages()


def test_an_answer_from_a_refused_run_takes_no_page_out_until_it_is_confirmed(shop, days_later):
    doubted = refused_night(shop, "noindex")
    shop.mend()
    days_later(1)
    assert shop.night(budget=8) == shop.real_pages()
    unconfirmed = doubted - set(shop.site.paths())
    assert "until a later check confirms" in cli("why", min(unconfirmed)).stdout
    shop.delete(max(unconfirmed))
    days_later(1)
    assert shop.night(budget=50) == shop.real_pages()


@pytest.mark.slow
def test_force_believes_the_sample_and_its_pages_return_once_they_are_mended(shop, days_later):
    doubted = refused_night(shop, "noindex")
    cli("finalize", "--force")
    assert set(urls_in(origin=shop.site.origin)) == shop.real_pages() - doubted
    shop.mend()
    for _night in range(3):
        days_later(1)
        sitemap = shop.night(budget=24)
    assert sitemap == shop.real_pages()


@pytest.mark.slow
def test_after_force_a_true_removal_goes_on_night_by_night_without_it(shop, days_later):
    shop.break_items("404")
    sizes = [len(shop.night(budget=30, force=True))]
    for _night in range(2):
        days_later(1)
        sizes.append(len(shop.night(budget=24)))
    assert 67 > sizes[0] > sizes[1] > sizes[2]


def test_a_failed_request_confirms_no_answer_of_a_refused_run(shop, days_later):
    refused_night(shop, "noindex")
    days_later(1)
    shop.break_items("500")
    assert sitemap_after(shop, budget=30) == shop.real_pages()


def test_a_second_bad_night_takes_no_page_out_though_its_budget_is_small(shop, days_later):
    refused_night(shop, "404")
    days_later(1)
    assert sitemap_after(shop, budget=12) == shop.real_pages()


def test_hinted_pages_are_not_lost_to_a_deploy_that_breaks_every_checked_item(new_shop, days_later):
    """A deploy often renews the dates in the source, and then only every fourth request goes to the sample."""
    new_shop.night(from_sitemap=new_shop.source)
    days_later(1)
    for path in new_shop.items:
        new_shop.edit(path)
    new_shop.break_items("noindex")
    assert sitemap_after(new_shop, budget=24, from_sitemap=new_shop.source) == new_shop.real_pages()


def test_a_maintenance_page_makes_no_copies_of_a_lists_later_pages(serve, days_later):
    shop = Shop(serve, {"tools": 30}, has_query_pagers=True)
    shop.night()
    days_later(1)
    shop.deploy = lambda path, page: page if path == "/" else DEPLOYS["maintenance"](page)
    assert sitemap_after(shop, budget=30) == shop.real_pages()


@pytest.mark.slow
def test_a_site_that_is_noindex_throughout_keeps_its_start_page_on_a_tiny_budget(shop):
    shop.deploy = lambda path, page: DEPLOYS["noindex"](page)
    assert "/" in sitemap_after(shop, budget=6)


def test_a_run_publishes_though_it_has_not_rechecked_every_edit_that_a_refused_run_saw(shop, days_later):
    edited = shop.lists["tools"][:5]
    for path in edited:
        shop.edit(path)
    shop.deploy = lambda path, page: DEPLOYS["noindex"](page) if path in shop.items.keys() - edited else page
    with pytest.raises(crawler.PublishRefused):
        shop.night(budget=40)
    shop.mend()
    days_later(1)
    assert shop.night(budget=10) == shop.real_pages()


def dated_items(shop):
    return {path for path, date in values("lastmod", shop.site).items() if date and path in shop.items}


@cases("budget", {"three items": 12, "a dozen": 30, "one item": 9}, quick=1)
def test_a_banner_on_a_small_sample_moves_no_date_and_an_edit_does(shop, days_later, budget):
    edited = shop.lists["tools"][1]
    shop.banner = "<p>Closed for the holidays, back on Monday.</p>"
    shop.edit(edited, text="A spade, forged in one piece", note="Sold out")
    for _night in range(4):
        shop.night(budget=budget)
        assert dated_items(shop) <= {edited}
        days_later(1)
    assert dated_items(shop) == {edited}


@pytest.mark.slow
def test_the_same_edit_on_several_hinted_pages_is_no_banner(shop):
    sold_out = set(shop.lists["tools"][2:8])
    for path in sold_out:
        shop.edit(path, note="Sold out")
    shop.night(budget=40)
    assert dated_items(shop) == sold_out


@pytest.mark.slow
def test_a_lone_edit_waits_for_siblings_and_is_then_dated(serve, days_later):
    shop = Shop(serve, {"tools": 30})
    shop.night()
    edited = shop.lists["tools"][8]
    shop.edit(edited, note="Sold out")
    for _night in range(2):
        days_later(1)
        shop.night(recheck_after="30d")
    assert dated_items(shop) == {edited}
