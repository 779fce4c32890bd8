"""A budget beside --images, --news and --render."""

import json
from dataclasses import replace

import pytest
from checks.shop import Shop
from sites import plain
from tools import urls_in

import crawler


def add_to_items(shop, markup_for):
    def deploy(path, page):
        markup = markup_for(path) if path in shop.items else ""
        return replace(page, body=page.body.replace("</main>", f"{markup}</main>"))

    shop.deploy = deploy


def test_checked_and_unchecked_pages_keep_their_images(new_shop, days_later):
    add_to_items(new_shop, lambda path: f'<img src="{path}.jpg">')
    new_shop.night(images=True)
    days_later(1)
    new_shop.add("tools")
    assert new_shop.night(images=True, budget=20) == new_shop.real_pages()
    entries = urls_in(origin=new_shop.site.origin)
    assert {path for path, url in entries.items() if url.find("{*}image") is not None} == new_shop.items.keys()


def test_a_new_article_enters_the_news_and_leaves_in_time(new_shop, days_later):
    def article(path):
        item = new_shop.items[path]
        fields = {"@type": "NewsArticle", "headline": item.title, "datePublished": item.date, "inLanguage": "en"}
        return f'<script type="application/ld+json">{json.dumps(fields)}</script>'

    def news_after_a_night():
        crawler.crawl(new_shop.site.url, news="Shop", budget=12, workers=1)
        return {path for path, url in urls_in(origin=new_shop.site.origin).items() if url.find("{*}news") is not None}

    add_to_items(new_shop, article)
    crawler.crawl(new_shop.site.url, news="Shop")
    days_later(1)
    fresh = new_shop.add("tools")
    assert news_after_a_night() == {fresh}
    days_later(3)
    assert news_after_a_night() == set()


@pytest.mark.slow
@pytest.mark.usefixtures("chromium")
def test_what_rendered_pages_ask_for_counts_but_starves_no_new_url(serve, days_later):
    shop = Shop(serve, {"tools": 14}, per_page=20)
    shop.night(render=True)
    days_later(1)
    for _ in range(3):
        shop.add("tools")
    shop.others = {f"/data/{number}": plain("{}") for number in range(5)}
    script = "".join(f"<script>fetch('{path}')</script>" for path in shop.others)
    shop.deploy = lambda _, page: replace(page, body=page.body.replace("</main>", f"</main>{script}"))
    assert shop.night(render=True, budget=75) == shop.real_pages()
    assert len(shop.site.log) <= 75 + len(shop.others)  # the last page is loaded whole
