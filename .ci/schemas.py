"""Compares the writer with the official schemas, on the entries of the project's own property test."""

import sys
from pathlib import Path

from hypothesis import given, settings
from lxml import etree

import crawler

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from strategies import entries

schema = etree.XMLSchema(file=f"{sys.argv[1]}/all.xsd")


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(entries)
def every_entry_is_valid(entry):
    translated = crawler.Entry(entry.url, lang="zh-Hant-TW", alternate={"x-default": "https://example.org/"})
    schema.assertValid(crawler.sitemap([entry, translated]))


every_entry_is_valid()
print("The writer agrees with the schemas.")
