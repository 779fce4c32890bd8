"""A downloaded page as a plain value, which any process can parse."""

from typing import NamedTuple

from crawler.media_types import Html, decode_html, is_binary
from crawler.parse.headers import Headers, content_type_in
from crawler.parse.page import ParsedPage, ParseOptions, parse_page


class UnparsedPage(NamedTuple):
    url: str
    headers: Headers
    body: bytes | Html  # as it came, or as a browser rendered it
    options: ParseOptions
    now: float

    @property
    def size(self) -> int:
        return len(self.body.utf8 if isinstance(self.body, Html) else self.body)

    def html(self) -> Html:
        if isinstance(self.body, Html):
            return self.body
        html = decode_html(self.body, content_type_in(self.headers), self.url)
        if is_binary(html):
            raise ValueError("its body is binary, perhaps compressed in a way that its headers do not name")
        return html

    def parse(self) -> ParsedPage:
        """Raises MemoryError, RecursionError, ValueError or an LxmlError."""
        return parse_page(self.url, self.headers, self.html(), self.options, self.now)


def parse_each(pages: list[UnparsedPage]) -> list[ParsedPage]:
    return [page.parse() for page in pages]
