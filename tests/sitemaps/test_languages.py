import pytest

from crawler.sitemaps.fields import normalise_language

TAGS = {
    "underscore": ("en_us", "en-US"),
    "script": ("ZH-hant-tw", "zh-Hant-TW"),
    "default": ("X_Default", "x-default"),
    "no such language": ("qq", None),
    "no such country": ("en-UK", None),
    "a word": ("english", None),
}


@pytest.mark.parametrize(("tag", "normalised"), TAGS.values(), ids=TAGS)
def test_language_tags(tag, normalised):
    assert normalise_language(tag) == normalised
