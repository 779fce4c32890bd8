import re
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sitemaps.samples import NEWS, VIDEO, S

from crawler import write_sitemap
from crawler.sitemaps.fields import check_entry, check_url
from crawler.urls.normalise import resolve

BAD_FIELDS = {
    "relative URL": ({"url": "/relative"}, "absolute"),
    "long URL": ({"url": f"{S}/{'x' * 2040}"}, "characters"),
    "no URL": ({"url": None}, "needs url"),
    "number as date": ({"modified": 5}, "not a date"),
    "NaN as priority": ({"priority": float("nan")}, "priority"),
    "unknown frequency": ({"changefreq": "often"}, "changefreq"),
    "unknown field": ({"colour": "red"}, "no field 'colour'"),
    "an element's name": ({"lastmod": "2020-01-31"}, "no field 'lastmod'; its fields are url, modified"),
    "no such country": ({"lang": "en-UK"}, "language tag"),
    "alternate without lang": ({"alternate": {"nl": f"{S}/nl"}}, "lang"),
    "one language twice": ({"lang": "nl", "alternate": {"nl": f"{S}/nl"}}, "given to both"),
    "too many images": ({"images": [f"{S}/{n}" for n in range(1001)]}, "1,000"),
    "video without a location": ({"videos": [VIDEO | {"player_loc": None}]}, "content_loc or player_loc"),
    "long video title": ({"videos": [VIDEO | {"title": "x" * 101}]}, "title"),
    "news without a date": ({"news": NEWS | {"publication_date": None}}, "needs publication_date"),
}


@pytest.mark.parametrize(("fields", "cause"), BAD_FIELDS.values(), ids=BAD_FIELDS)
def test_a_bad_entry_is_named_and_nothing_is_written(fields, cause):
    with pytest.raises(ValueError, match=f"entry 2.*{re.escape(cause)}"):
        write_sitemap([f"{S}/first", {"url": S} | fields])
    assert not list(Path().iterdir())


FORMS = {
    "a date": ({"modified": date(2020, 1, 31)}, {"modified": "2020-01-31"}),
    "empty values": ({"priority": "", "images": [], "news": None}, {}),
    "priority as text": ({"priority": "0.50"}, {"priority": 0.5}),
    "frequency in capitals": ({"changefreq": " Daily"}, {"changefreq": "daily"}),
    "one image": ({"images": f"{S}/i"}, {"images": [f"{S}/i"]}),
    "repeated image": ({"images": [f"{S}/i", {"loc": f"{S}/i"}]}, {"images": [f"{S}/i"]}),
}


@pytest.mark.parametrize(("fields", "checked"), FORMS.values(), ids=FORMS)
def test_fields_are_normalised(fields, checked):
    assert check_entry({"url": f"{S}/"} | fields) == {"url": f"{S}/"} | checked


HOSTS = ["example.com", "a-b.c1.test", "Example.com", "xn--a.com", "a.1", "a.0x1", "a..com", "a.com:80", "a.com."]
PIECES = [*"//.?aZ0_~!$&()*+,;=:@-'%#| é\n", "/..", "%7e", "%2E"]


@settings(max_examples=1000)
@given(st.sampled_from(HOSTS), st.lists(st.sampled_from(PIECES), max_size=5))
def test_a_url_is_written_as_it_resolves(host, pieces):
    url = f"https://{host}/{''.join(pieces)}"
    if resolved := resolve(url):
        assert check_url(url) == resolved
    else:
        with pytest.raises(ValueError, match="absolute"):
            check_url(url)
