from datetime import date, datetime, timedelta, timezone

from sitemaps.samples import S

from crawler import Entry, sitemap
from crawler.sitemaps import xml


def groups(root):
    return {
        url[0].text.removeprefix(S): {
            link.get("hreflang"): link.get("href").removeprefix(S) for link in url.iterfind("{*}link")
        }
        for url in root
    }


def test_entries_keep_their_order_and_repeats_merge():
    moment = datetime(2020, 1, 1, 1, tzinfo=timezone(timedelta(hours=2)))
    root = sitemap(
        [
            f"{S}/z?utm_source=a&b",
            Entry(S, modified=date(2019, 1, 1), priority=0),
            {"url": f"{S}/#top", "modified": moment},
        ]
    )
    assert [[child.text for child in url] for url in root] == [
        [f"{S}/z?utm_source=a&b"],
        [f"{S}/", "2019-12-31T23:00:00Z", "0.0"],
    ]
    assert root.nsmap == {None: xml.SITEMAP}


def test_groups_list_every_member_and_merge_when_linked_later():
    root = sitemap(
        [
            Entry(f"{S}/en", lang="en_us", modified="2020-01-01", alternate={"x-default": f"{S}/en", "nl": f"{S}/nl"}),
            Entry(f"{S}/zh", lang="zh-hant", alternate={"fr": Entry("https://example.fr/", modified="2021-01-01")}),
            Entry(f"{S}/nl", lang="nl", alternate={"zh-Hant": f"{S}/zh"}),
            Entry(f"{S}/alone", lang="en"),
        ]
    )
    group = {"en-US": "/en", "x-default": "/en", "nl": "/nl", "zh-Hant": "/zh", "fr": "https://example.fr/"}
    assert groups(root) == dict.fromkeys(["/en", "/nl", "/zh", "https://example.fr/"], group) | {"/alone": {}}
    assert [url.findtext("{*}lastmod") for url in root] == ["2020-01-01", "2020-01-01", None, "2021-01-01", None]


def test_an_alternate_may_use_the_language_of_an_earlier_entry():
    root = sitemap([Entry(f"{S}/en", lang="en"), Entry(f"{S}/en", alternate={"nl": f"{S}/nl"})])
    assert groups(root)["/nl"] == {"en": "/en", "nl": "/nl"}
