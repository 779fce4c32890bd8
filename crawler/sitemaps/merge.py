"""From entries as callers give them to entries as they are written: checked, merged, and in whole language groups."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from crawler.errors import UsageError
from crawler.sitemaps.entry import Entry, EntryLike, WholeGroup
from crawler.sitemaps.fields import check_entry, check_url
from storage.spool import EntrySpool, Member, TagConflict, entry_spool


class _Added(NamedTuple):
    url: str
    own_language: str | None


@contextmanager
def merged(entries: Iterable[tuple[str, EntryLike]]) -> Iterator[Iterator[Entry]]:
    """Takes each entry with its position, for errors. All are read and checked before the block begins."""
    with entry_spool() as spool:
        for position, entry in entries:
            try:
                _add(spool, entry)
            except (ValueError, TagConflict) as error:
                raise UsageError(f"{position}: {error}.") from None
            except RecursionError:
                raise UsageError(f"{position}: its alternates contain each other; name one by its URL.") from None
        yield _entries(spool)


def _add(spool: EntrySpool, entry: EntryLike, tag: str | None = None, inherited_date: str | None = None) -> _Added:
    """`tag` and `inherited_date` come from the entry that names this one as an alternate."""
    fields = check_entry(entry)
    url = fields.pop("url")
    alternates = fields.pop("alternate", None)
    if alternates and isinstance(entry, Mapping) and isinstance(entry.get("alternate"), WholeGroup):
        fields["alternate"] = {language: check_url(alternate) for language, alternate in alternates}
        alternates = None
    own_language = fields.get("lang")
    spool.add(url, json.dumps(fields), inherited_date)
    if alternates:
        language = own_language or tag or spool.language_of(url)
        if not language:
            raise ValueError("an entry with alternate needs its own lang")
        members = _add_alternates(spool, alternates, fields.get("modified", inherited_date))
        spool.link([Member(language, url), *members])
    return _Added(url, own_language)


def _add_alternates(spool: EntrySpool, alternates: list[tuple[str, EntryLike]], date: str | None) -> list[Member]:
    members = []
    for tag, alternate in alternates:
        added = _add(spool, alternate, tag, date)
        members.append(Member(tag, added.url))
        if added.own_language:
            members.append(Member(added.own_language, added.url))
    return members


def _entries(spool: EntrySpool) -> Iterator[Entry]:
    for stored in spool:
        fields = json.loads(stored.fields)
        fields.setdefault("modified", stored.inherited_date)
        if len(set(stored.group.values())) > 1:
            fields["alternate"] = stored.group
        yield Entry(stored.url, **fields)
