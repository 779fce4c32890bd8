"""What the last crawl added to the sitemap, changed and removed. Both forms stream."""

import json
from collections.abc import Iterator
from typing import IO

from storage import listings
from storage.database import Database
from storage.listings import Change
from storage.records import Crawl


def write_lines(db: Database, crawl: Crawl, file: IO[str]) -> int:
    """Returns how many there were."""
    count = 0
    for change in Change:
        for url in _urls(db, crawl, change):
            file.write(f"{change:<8}{url}\n")
            count += 1
    return count


def write_json(db: Database, crawl: Crawl, file: IO[str]) -> None:
    before_key = "{"
    for change in Change:
        file.write(f'{before_key}"{change}": [')
        before_url = ""
        for url in _urls(db, crawl, change):
            file.write(before_url + json.dumps(url))
            before_url = ", "
        file.write("]")
        before_key = ", "
    file.write("}\n")


def _urls(db: Database, crawl: Crawl, change: Change) -> Iterator[str]:
    for path in listings.changed_paths(db, crawl.first_run, change):
        yield f"{crawl.published_root}{path}"
