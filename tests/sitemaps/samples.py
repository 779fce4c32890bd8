"""Small lists and sitemaps, and building from them."""

from pathlib import Path

import pytest
from tools import urls_in

from crawler.api.files import build
from crawler.config.options import Options
from crawler.errors import UsageError
from crawler.events import Observer
from crawler.sitemaps import xml

S = "https://example.com"
A = f"<loc>{S}/a</loc>"
B = f"<loc>{S}/b</loc>"
VIDEO = {"thumbnail_loc": f"{S}/t.jpg", "title": "T", "description": "D", "player_loc": f"{S}/play"}
NEWS = {"name": "The Post", "language": "en", "publication_date": "2024-01-01", "title": "T"}
TABLE = f"url,lastmod,priority\n{S}/é,2020-01-31,0.8\n{S}/b,,\n"
TABLE_READ = [[f"{S}/%C3%A9", "2020-01-31", "0.8"], [f"{S}/b"]]


def save(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


class Warnings(Observer):
    def __init__(self):
        self.heard = []

    def warn(self, message):
        self.heard.append(message)


def built(content, observer=None, encoding=None, base_url=None):
    """The texts in each <url> of the sitemap that is built from this list."""
    save("list", content)
    build(["list"], Options(force=True), observer or Observer(), encoding, base_url=base_url)
    return [[child.text for child in url] for url in urls_in().values()]


def assert_refused(content, message, encoding=None, base_url=None):
    with pytest.raises(UsageError, match=message):
        built(content, encoding=encoding, base_url=base_url)
    assert not Path("sitemap.xml").exists()


def urlset(*urls):
    start = xml.URLSET_START.decode().replace("\n", " ")
    return "\n".join([start, *(f"<url>{url}</url>" for url in urls), "</urlset>"])


def index(*names):
    return xml.index_document([(f"{S}/{name}", None) for name in names])


def link(tag, path):
    return f'<xhtml:link rel="alternate" hreflang="{tag}" href="{S}{path}"/>'
