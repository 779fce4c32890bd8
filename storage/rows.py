"""Between records and the rows of `urls` (as u) and `pages` (as p)."""

from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec

from storage.database import Database
from storage.errors import UnreadableRecord
from storage.lastmod import DateSource, Lastmod, Snapshot
from storage.records import (
    Activity,
    Answer,
    Blocks,
    Check,
    Choice,
    Content,
    CookieGate,
    Facts,
    Failure,
    History,
    Links,
    Outcome,
    Page,
    Url,
    UrlState,
    Validators,
)

_Record = TypeVar("_Record")

# One line for each field of Page.
_PAGE_COLUMNS = """
    outcome, status, detail, millis, size,
    walk, run, checked_at, option_set, choice,
    failing_since, failure_outcome, failure_detail, broken_link,
    target, target_elsewhere,
    cookie_gate,
    etag, last_modified, robots_header, link_header,
    parser_version, rendered, fingerprint, digest, likeness, blocks,
    facts,
    lastmod, lastmod_source, stated_date, changed, revision, doubted_date, last_change,
    links, nofollow_links, mirrored_links, alternates, images,
    fetched_at, changed_at, outcome_changed_at,
    finds, days_watched, cards,
    snapshot
"""
_PAGE_NAMES = [name.strip() for name in _PAGE_COLUMNS.split(",")]
_SAVE_PAGE = f"REPLACE INTO pages (id, {_PAGE_COLUMNS}) VALUES (?{', ?' * len(_PAGE_NAMES)})"

URL_COLUMNS = ", ".join(f"u.{name}" for name in Url._fields)
PUBLISHED_PATH = "coalesce(u.spelling, u.path)"
PAGE_COLUMNS = ", ".join(f"p.{name}" for name in _PAGE_NAMES)

# Much quicker than calling the enum, which counts at a million rows.
_STATES = {state.value: state for state in UrlState}
_CHOICES = list(Choice)
OUTCOMES = {outcome.value: outcome for outcome in Outcome}

_FACTS_DECODER = msgspec.json.Decoder(Facts)
_BLOCKS_DECODER = msgspec.msgpack.Decoder(Blocks)
_SNAPSHOT_DECODER = msgspec.msgpack.Decoder(Snapshot)


def url_from(row: Sequence[Any]) -> Url:
    url_id, path, walk, distance, parent, state, linked_as, spelling = row
    return Url(url_id, path, walk, distance, parent, _STATES[state], linked_as, spelling)


def url_and_page_from(row: Sequence[Any]) -> tuple[Url, Page | None]:
    url_row = row[: len(Url._fields)]
    page_row = row[len(Url._fields) :]
    return url_from(url_row), page_from(page_row) if page_row[0] else None


def page_from(row: Sequence[Any]) -> Page:
    outcome, status, detail, millis, size, *rest = row
    walk, run, checked_at, option_set, choice, *rest = rest
    failing_since, failure_outcome, failure_detail, broken_link, *rest = rest
    target, target_elsewhere, cookie_gate, *rest = rest
    etag, last_modified, robots_header, link_header, *rest = rest
    parser_version, rendered, fingerprint, digest, likeness, blocks, facts, *rest = rest
    lastmod, source, stated_date, changed, revision, doubted, evidence, *rest = rest
    links, nofollow_links, mirrored_links, alternates, images, *rest = rest
    fetched_at, changed_at, outcome_changed_at, *activity, snapshot = rest
    content = Content(parser_version, bool(rendered), fingerprint, digest, likeness, blocks_from(blocks))
    return Page(
        Answer(OUTCOMES[outcome], status, detail, millis, size),
        Check(walk, run, checked_at, option_set, _CHOICES[choice]),
        Failure(failing_since, OUTCOMES[failure_outcome], failure_detail, bool(broken_link)) if failing_since else None,
        target or target_elsewhere,
        CookieGate(cookie_gate) if cookie_gate else None,
        Validators(etag, last_modified, robots_header, link_header),
        content if parser_version else None,
        facts_from(facts),
        Lastmod(
            lastmod, DateSource(source) if source else None, stated_date, bool(changed), revision, doubted, evidence
        ),
        Links(links, nofollow_links, mirrored_links, alternates, images),
        History(fetched_at, changed_at, outcome_changed_at),
        Activity(*activity),
        unpacked(_SNAPSHOT_DECODER, snapshot) if snapshot else None,
    )


def facts_from(text: str) -> Facts:
    try:
        return _FACTS_DECODER.decode(text)
    except msgspec.DecodeError as error:
        raise UnreadableRecord("a page's facts are unreadable") from error


def blocks_from(packed: bytes | None) -> Blocks:
    return unpacked(_BLOCKS_DECODER, packed) if packed else Blocks()


def unpacked(decoder: msgspec.msgpack.Decoder[_Record], packed: bytes) -> _Record:
    try:
        return decoder.decode(packed)
    except msgspec.DecodeError as error:
        raise UnreadableRecord("a page's content is unreadable") from error


def _content_columns(content: Content | None) -> tuple[Any, ...]:
    if content is None:
        return (None,) * len(Content._fields)
    *columns, blocks = content
    return *columns, msgspec.msgpack.encode(blocks)


def save_page(db: Database, url_id: int, page: Page) -> None:
    row = (
        url_id,
        *page.answer,
        *page.check,
        *(page.failure or (None, None, None, None)),
        page.target if isinstance(page.target, int) else None,
        page.target if isinstance(page.target, str) else None,
        page.cookie_gate,
        *page.validators,
        *_content_columns(page.content),
        msgspec.json.encode(page.facts).decode(),
        *page.lastmod,
        *page.links,
        *page.history,
        *page.activity,
        page.snapshot and msgspec.msgpack.encode(page.snapshot),
    )
    db.execute(_SAVE_PAGE, row)
