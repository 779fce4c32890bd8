"""A change is the template's only if it reached most of the checked pages of its kind."""

import pytest
from sites import html, hub, until
from tools import cases, cli, listed, values

PRODUCTS = [f"/shop/item-{number}" for number in range(60)]
AROUND_A_POST = "<p>Written by Ann<p>Leave a reply"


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


@cases(
    ("pattern", "around"),
    {"a shape of their own": ("/blog/post-%d", ""), "a shared one": ("/shop/post-%d", AROUND_A_POST)},
)
def test_a_change_to_all_posts_is_the_templates_though_they_are_few(serve, pattern, around):
    posts = [pattern % number for number in range(15)]
    site = crawled(serve, section(PRODUCTS) | section(posts, around))
    banner = "<p>Subscribe"
    assert dated_after(site, section(posts[1:], around + banner) | section(PRODUCTS[:1], banner)) == set()
    assert dated_after(site, section(posts[:1], around + banner)) == set()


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
