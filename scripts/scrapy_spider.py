"""The benchmark's peer: a link-following spider as Scrapy's manual teaches it."""

import scrapy
from scrapy.linkextractors import LinkExtractor


class Spider(scrapy.Spider):
    name = "links"
    allowed_domains = ("127.0.0.1",)

    def __init__(self, start: str, **settings: object) -> None:
        super().__init__(**settings)
        self.start_urls = [start]
        self.links = LinkExtractor(allow=r"^http://127\.0\.0\.1:")

    def parse(self, response):
        if isinstance(response, scrapy.http.HtmlResponse):
            for link in self.links.extract_links(response):
                yield scrapy.Request(link.url)
