"""From entries as callers give them to entries as they are written: checked, merged, and in whole language groups."""

from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import msgspec

from crawler.errors import UsageError
from crawler.sitemaps.entry import CheckedEntry, EntryLike, WholeGroup
from crawler.sitemaps.fields import check_entry, check_url
from storage.spool import EntrySpool, Member, TagConflict, entry_spool

_ENCODER = msgspec.json.Encoder()
_DECODER = msgspec.json.Decoder(CheckedEntry)


class Merged(NamedTuple):
    entries: Iterator[CheckedEntry]
    urls: Container[str]


@contextmanager
def merged(entries: Iterable[tuple[str, EntryLike]]) -> Iterator[Merged]:
    """Takes each entry with its position, for errors. All are read and checked before the block begins."""
    with entry_spool() as spool:
        for position, entry in entries:
            try:
                _add(spool, entry)
            except (ValueError, TagConflict) as error:
                raise UsageError(f"{position}: {error}.") from None
            except RecursionError:
                raise UsageError(f"{position}: its alternates contain each other; name one by its URL.") from None
        yield Merged(_entries(spool), spool)


def _add(
    spool: EntrySpool, entry: EntryLike, tag: str | None = None, inherited_date: str | None = None
) -> tuple[str, str | None]:
    """Returns its URL and its own language. `tag` and `inherited_date` come from the entry whose alternate it is."""
    fields = check_entry(entry)
    url = fields.pop("url")
    alternates = fields.pop("alternate", None)
    if alternates and isinstance(entry, Mapping) and isinstance(entry.get("alternate"), WholeGroup):
        fields["alternate"] = {language: check_url(alternate) for language, alternate in alternates}
        alternates = None
    own_language = fields.get("lang")
    spool.add(url, _ENCODER.encode(fields).decode(), inherited_date)
    if alternates:
        language = own_language or tag or spool.language_of(url)
        if not language:
            raise ValueError("an entry with alternate needs its own lang")
        members = _add_alternates(spool, alternates, fields.get("modified", inherited_date))
        spool.link([Member(language, url), *members])
    return url, own_language


def _add_alternates(spool: EntrySpool, alternates: list[tuple[str, EntryLike]], date: str | None) -> list[Member]:
    members = []
    for tag, alternate in alternates:
        url, own_language = _add(spool, alternate, tag, date)
        members.append(Member(tag, url))
        if own_language:
            members.append(Member(own_language, url))
    return members


def _entries(spool: EntrySpool) -> Iterator[CheckedEntry]:
    for url, fields, inherited_date, group_id in spool:
        entry = _DECODER.decode(fields)
        entry.url = url
        entry.modified = entry.modified or inherited_date
        if group_id:
            group = spool.group(group_id)
            if len(set(group.values())) > 1:
                entry.alternate = group
        yield entry
