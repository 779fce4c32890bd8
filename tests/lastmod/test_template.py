"""A change is the template's only if it reached most of the checked pages of its kind."""

import time

import pytest
from sites import html, hub, until
from tools import cases, cli, listed, values

PRODUCTS = [f"/shop/item-{number}" for number in range(60)]
TERMS = "<p>You may send this back within %d days, if it is as good as new."


def section(paths, around="", more=lambda path: ""):
    head = "<title>%s | Garden</title>"
    return {path: html(head=head % path, text=f"<p>All about {path}{around}{more(path)}") for path in paths}


def on(paths, text, otherwise=""):
    return lambda path: text if path in paths else otherwise


def dated_after(site, answers, **options):
    site.answers |= answers
    listed(site, **options)
    return {path for path, date in values("lastmod", site).items() if date}


def crawled(serve, answers, **options):
    site = serve(hub(answers), **options)
    listed(site)
    return site


@cases(
    ("before", "now"),
    {
        "one new price": (on([], "", "<p>£20"), on(PRODUCTS[:15], "<p>£9.99", "<p>£20")),
        "an old price that no other had": (on(PRODUCTS[:15], "<p>£15", "<p>£20"), on([], "", "<p>£20")),
        "a price in crowns": (on([], "", "<p>20 kr"), on(PRODUCTS[:15], "<p>12 kr", "<p>20 kr")),
        "in stock again": (on([], "", "<p>Sold out"), on(PRODUCTS[:15], "<p>12 in stock", "<p>Sold out")),
        "a number in a paragraph": (on([], "", TERMS % 14), on(PRODUCTS[:15], TERMS % 30, TERMS % 14)),
        "a term": (on([], "", "<p>Ships in 3 days"), on(PRODUCTS[:15], "<p>Ships in 5 days", "<p>Ships in 3 days")),
        "a measure": (on([], "", "<p>Save 10%"), on(PRODUCTS[:15], "<p>Save 20%", "<p>Save 10%")),
        "beside a new banner": (on([], ""), on(PRODUCTS[:15], "<p>Sale<p>Sold out", "<p>Sale")),
        "in stock no more": (on([], "", "<p>In stock"), on(PRODUCTS[:15], "", "<p>In stock")),
        "one brand": (on(PRODUCTS[:15], "<p>Acme"), on(PRODUCTS[:15], "<p>Acme<p>Sold out")),
    },
)
@pytest.mark.parametrize("etags", [False, True])
def test_one_edit_on_a_quarter_of_the_products(serve, before, now, etags):
    site = crawled(serve, section(PRODUCTS, more=before), etags=etags)
    assert dated_after(site, section(PRODUCTS, more=now)) == set(PRODUCTS[:15])


def test_so_it_is_on_the_last_products_and_a_page_that_is_alone_of_its_kind(serve):
    paths = [*PRODUCTS, "/gift.html"]
    site = crawled(serve, section(paths))
    assert dated_after(site, section(paths[-15:], "<p>Sold out")) == set(paths[-15:])


@cases(("shop", "blog"), {"in two folders": ("/shop", "/blog"), "beneath a language": ("/en/shop", "/en/blog")})
def test_a_change_to_all_posts_is_the_templates_though_they_are_few(serve, shop, blog):
    products = [f"{shop}/item-{number}" for number in range(60)]
    posts = [f"{blog}/post-{number}" for number in range(15)]
    site = crawled(serve, section(products + posts))
    assert dated_after(site, section(posts[1:] + products[:1], "<p>Subscribe")) == {products[0]}
    assert dated_after(site, section(posts[:1], "<p>Subscribe")) == {products[0]}


@cases(("folder", "text"), {"any text in a category": ("/shop/", "Sale"), "a price in a top folder": ("/", "£1")})
def test_a_sale_in_one_folder_is_an_edit(serve, folder, text):
    seeds, tools, pots = ([f"{folder}{name}/{number}" for number in range(25)] for name in ("seeds", "tools", "pots"))
    site = crawled(serve, section(seeds + tools + pots))
    assert dated_after(site, section(seeds + tools[:2], f"<p>{text}")) == {*seeds, *tools[:2]}


@cases(
    ("pattern", "before", "now"),
    {
        "a member's posts": ("<p><a href=/>Ann</a><p><b>Posts:</b>&nbsp;%s", "27", "28"),
        "with a separator": ("<p>Ann has written %s posts", "1,099", "1,102"),
        "the stock": ("<p>In stock (%s available)", "12", "9"),
    },
)
def test_a_count_is_an_edit_only_if_it_is_a_pages_own(serve, pattern, before, now):
    shared, own = PRODUCTS[:4], PRODUCTS[4:5]
    site = crawled(serve, section(PRODUCTS) | section(shared, pattern % before) | section(own, pattern % 500))
    answers = section(shared, pattern % now, on(shared[:1], "<p>More")) | section(own, pattern % 501)
    assert dated_after(site, answers) == {shared[0], *own}


def by_place(text):
    return lambda path: f"<p>{text(PRODUCTS.index(path))}"


@cases(
    "text",
    {
        "a banner of four texts": lambda night, place: f"Offer {'ABCD'[place % 4]} of {night}",
        "one that turns during the crawl": lambda night, place: f"Offer of {night}" + " again" * (place > 40),
        "a time with seconds": lambda night, place: f"Built on {night} at 03:{len(night):02}:{place:02}",
        "one with the year": lambda night, place: f"Built on {night} in {time.gmtime().tm_year}, at 3:{place:02}",
    },
)
def test_text_that_rotates_moves_no_date_and_hides_no_price(serve, text):
    site = crawled(serve, section(PRODUCTS, "<p>£20", by_place(lambda place: text("Monday", place))))
    later = by_place(lambda place: text("Tuesday", place))
    answers = section(PRODUCTS, "<p>£20", later) | section(PRODUCTS[:15], "<p>£9.99", later)
    assert dated_after(site, answers) == set(PRODUCTS[:15])


@cases("price", {"a few": lambda place: f"£{place % 3}.50", "each its own, without a sign": lambda place: place + 21})
def test_new_prices_on_all_products_are_edits(serve, price):
    site = crawled(serve, section(PRODUCTS, "<p>20"))
    assert dated_after(site, section(PRODUCTS, more=by_place(price))) == set(PRODUCTS)


def test_new_pages_are_not_among_those_that_a_change_could_reach(serve):
    site = crawled(serve, section(PRODUCTS[:15]))
    assert dated_after(site, hub(section(PRODUCTS, "<p>Sale"))) == set()


def test_a_template_that_changes_while_a_crawl_is_paused(serve, spawn):
    site = crawled(serve, section(PRODUCTS))
    site.log.clear()
    site.answers[PRODUCTS[42]] = html(wait=60)
    process = spawn("crawl", site.url, "--workers", 1)
    until(lambda: site.asked(PRODUCTS[42]))
    process.terminate()
    process.wait()
    site.answers |= section(PRODUCTS, "<p>Sale")
    cli("resume")
    assert not any(values("lastmod", site).values())
    assert dated_after(site, {}) == set()
