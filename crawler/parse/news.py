"""The news article that a page is, if its JSON-LD says so."""

from crawler.parse import json_ld
from crawler.parse.directives import language_tag, plausible_date
from crawler.parse.markup import Markup
from crawler.parse.own_urls import OwnUrls
from crawler.text import one_line
from storage.facts import ArticleFacts

_MAX_TITLE = 300


def article_of(markup: Markup, own_urls: OwnUrls, now: float) -> ArticleFacts | None:
    for node in json_ld.own_nodes(markup.json_ld, "datePublished", own_urls):
        is_news = any(name.endswith("NewsArticle") for name in node.types)  # ReportageNewsArticle, say
        published = plausible_date(node.text("datePublished"), now)
        title = one_line(node.text("headline", "name") or markup.title, _MAX_TITLE)
        if is_news and published and title:
            return ArticleFacts(title, published, language_tag(node.text("inLanguage") or ""))
    return None
