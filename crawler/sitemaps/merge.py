"""From entries as callers give them to entries as they are written: checked, merged, and in whole language groups."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from crawler.errors import UsageError
from crawler.sitemaps.entry import Entry, EntryLike
from crawler.sitemaps.fields import check_entry
from storage.spool import EntrySpool, TagConflict, entry_spool


@contextmanager
def merged(entries: Iterable[tuple[str, EntryLike]]) -> Iterator[Iterator[Entry]]:
    """Takes each entry with its position, for errors. All are read and checked before the block begins."""
    with entry_spool() as spool:
        for position, entry in entries:
            try:
                _add(spool, entry, None, None)
            except (ValueError, TagConflict) as error:
                raise UsageError(f"{position}: {error}.") from None
            except RecursionError:
                raise UsageError(f"{position}: its alternates contain each other; name one by its URL.") from None
        yield _entries(spool)


def _add(spool: EntrySpool, entry: EntryLike, tag: str | None, inherited_date: str | None) -> tuple[str, str | None]:
    """Returns the entry's URL and its own language. `tag` is what another entry calls it."""
    fields = check_entry(entry)
    url, own, alternates = fields.pop("url"), fields.pop("lang", None), fields.pop("alternate", None)
    spool.add(url, json.dumps(fields | {"lang": own} if own else fields), inherited_date)
    if alternates:
        if not (language := own or tag or spool.field(url, "lang")):
            raise ValueError("an entry with alternate needs its own lang")
        members = [(language, url)]
        for other_tag, alternate in alternates:
            other_url, other_own = _add(spool, alternate, other_tag, fields.get("modified", inherited_date))
            members += [(name, other_url) for name in (other_tag, other_own) if name]
        spool.link(members)
    return url, own


def _entries(spool: EntrySpool) -> Iterator[Entry]:
    for url, stored, inherited_date, group in spool:
        fields = {"modified": inherited_date} | json.loads(stored) | {"lang": None}
        yield Entry(url, alternate=group if len(set(group.values())) > 1 else None, **fields)
