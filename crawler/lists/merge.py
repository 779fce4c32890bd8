"""From entries as they are given to entries as they are written: completed, checked, merged and in language groups."""

import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import msgspec

from crawler.errors import UsageError
from crawler.lists.sources import fields_of
from crawler.sitemaps.entry import CheckedEntry, EntryLike, WholeGroup
from crawler.sitemaps.fields import check_entry, check_url
from crawler.urls.normalise import resolve, without_credentials
from storage.spool import EntrySpool

# Not a bare word, which may be a title or a total; nor example.com/a, which lacks only its scheme.
_PATH = re.compile(r"\.{0,2}/ | (?!https?/)[\w-]+/ | [\w-]+\.(html?|php|aspx?)$", re.X)
_FIELDS_WITH_URLS = {"url", "loc", "alternate", "images", "videos", "thumbnail_loc", "content_loc", "player_loc"}
_ENCODER = msgspec.json.Encoder()
_DECODER = msgspec.json.Decoder(CheckedEntry)


def completed(value: Any, base_url: str | None, field: str = "url") -> Any:
    """An unchecked entry, or a `field` of one, with a URL for each path. Raises ValueError if it needs a `base_url`."""
    if field not in _FIELDS_WITH_URLS:
        return value
    if isinstance(value, dict) and field == "alternate":  # which may be a WholeGroup
        return type(value)({tag: completed(alternate, base_url) for tag, alternate in value.items()})
    if isinstance(value, dict):
        return {name: completed(member, base_url, name) for name, member in value.items()}
    if isinstance(value, list):
        return [completed(member, base_url) for member in value]
    if not isinstance(value, str) or not _PATH.match(value):
        return value
    if base_url is None:
        shown = without_credentials(value)[:200]
        raise ValueError(f"{shown!r} is not an absolute URL, but a path. Name the site with --base-url URL")
    return resolve(value, base_url) or value


def page_url(entry: EntryLike, position: str, base_url: str | None) -> str:
    """An unchecked entry's URL as it is written, whatever its other fields hold. Raises UsageError."""
    try:
        url: str = completed(fields_of(entry).get("url") or "", base_url)
        check_url(url)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{position}: {error}.") from None
    return url


@contextmanager
def merged(
    entries: Iterable[tuple[str, EntryLike]], complete: Callable[[EntryLike], EntryLike] = lambda entry: entry
) -> Iterator[tuple[Iterator[CheckedEntry], Container[str]]]:
    """Reads and checks all entries, each given with its position. Then gives the merged entries, and their URLs."""
    with EntrySpool.open() as spool:
        for position, entry in entries:
            try:
                _add(spool, complete(entry))
            except ValueError as error:
                raise UsageError(f"{position}: {error}.") from None
            except RecursionError:
                raise UsageError(f"{position}: its alternates contain each other; name one by its URL.") from None
        yield _entries(spool), spool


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
        members = [(language, url)]
        for alternate_tag, alternate in alternates:
            alternate_url, declared = _add(spool, alternate, alternate_tag, fields.get("modified", inherited_date))
            members += [(each, alternate_url) for each in (alternate_tag, declared) if each]
        _link(spool, members)
    return url, own_language


def _link(spool: EntrySpool, members: list[tuple[str, str]]) -> None:
    """Makes one group of these tags and URLs, and of the groups that the URLs are in already."""
    earlier_groups = spool.groups_of([url for _, url in members])
    earlier_members = [member for earlier in earlier_groups for member in earlier.items()]
    group: dict[str, str] = {}
    for tag, url in earlier_members + members:
        if group.setdefault(tag, url) != url:
            raise ValueError(f"the language {tag} is given to both {group[tag]} and {url}")
    if group not in earlier_groups:
        spool.set_group(group)


def _entries(spool: EntrySpool) -> Iterator[CheckedEntry]:
    for url, fields, inherited_date, members in spool:
        entry = _DECODER.decode(fields)
        entry.url = url
        entry.modified = entry.modified or inherited_date
        group = msgspec.json.decode(members) if members else {}
        if len(set(group.values())) > 1:
            entry.alternate = group
        yield entry
