from pathlib import Path

import pytest
from sitemaps.samples import A, S, urlset
from sites import hub, plain
from tools import listed

from crawler.sitemaps import xml
from crawler.sitemaps.reader import part_source


def test_a_remote_index_cannot_name_a_local_file(serve):
    Path("local.xml").write_text(urlset(A))
    site = serve(hub({"/index": plain(xml.index_document([("local.xml", None)]))}))
    with pytest.raises(ValueError, match=f"{site.url}local.xml: HTTP 404"):
        listed(site, from_sitemap=site.url + "index")


PARTS = {
    "below the index": (f"{S}/maps/de/a.xml?v=1", "site/de/a.xml"),
    "beside the index": (f"{S}/fr/a%20b.xml", "site/a b.xml"),
    "never above it": (f"{S}/../secret.xml", "site/secret.xml"),
}


@pytest.mark.parametrize(("loc", "path"), PARTS.values(), ids=PARTS)
def test_where_a_local_index_has_its_parts(loc, path):
    Path("site/de").mkdir(parents=True)
    Path("site/de/a.xml").touch()
    Path("secret.xml").touch()
    assert part_source("site/index.xml", loc) == path
