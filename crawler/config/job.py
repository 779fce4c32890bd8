"""The sites that one command is for: a config file's [[site]] tables, or else just one."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from crawler.config.given import Config, Given
from crawler.config.options import AUDIT_DB
from crawler.errors import UsageError
from crawler.urls.hosts import are_twins
from crawler.urls.normalise import folder_of, origin_of, split
from crawler.urls.scope import start_url

Combine = Callable[[Given, Given], Given]  # the flags with what the config file gives for a site

_LIMITS = ("budget", "time_limit")
_STATE_OF_AN_AUDIT = re.compile(r"audit(-.*)?\.db")


class Command(StrEnum):
    CRAWL = "crawl"  # starts, continues or refreshes, as the state file calls for
    AUDIT = "audit"
    RESUME = "resume"
    FINALIZE = "finalize"


class JobSite(NamedTuple):
    name: str | None  # if it has a table
    given: Given  # with a budget or a time limit only if its table gives it one of its own


@dataclass(frozen=True)
class Job:
    sites: list[JobSite]
    common: Given  # with the budget and the time limit that the sites share
    others: Sequence[JobSite] = ()  # those that were not picked. Their states still verify alternates.
    is_for_all: bool = False  # no single site was picked, so results come by site, even if there is only one

    def only_site(self, command: str) -> JobSite:
        if len(self.sites) > 1:
            names = ", ".join(str(site.name) for site in self.sites)
            raise UsageError(f"`crawler {command}` is for one site. Add --site with one of {names}.")
        return self.sites[0]


def job_of(flags: Given, config: Config | None, combine: Combine) -> Job:
    top, tables = config or Config(Given(), [])
    db = flags.values.get("db", "")
    if _STATE_OF_AN_AUDIT.fullmatch(Path(db).name):  # the config file's stored state is a crawl's, never an audit's
        top, *tables = (_without(given, "keep_state") for given in (top, *tables))
    common = combine(flags, top)
    alone = Job([JobSite(None, _without(common, *_LIMITS))], common)
    if not tables:
        for url in flags.values.get("site", ()):
            _pick(url, _named([top] if top.urls else []))
        return alone
    named = _named(tables)

    def site_of(name: str, own_flags: Given) -> JobSite:
        table = _without(named[name], *flags.values.keys() & _LIMITS)
        given = combine(own_flags, table.with_url_password().over(_without(top, *_LIMITS)))
        return JobSite(name, Given({"db": _audit_db(name)}).over(given) if db == AUDIT_DB else given)

    folder = flags.values.get("keep_state", "")  # a folder holds the states of the sites that are not picked too
    unpicked = {name: site_of(name, Given({"keep_state": folder} if folder.endswith("/") else {})) for name in named}
    is_for_every_table = not flags.urls and "site" not in flags.values and db in ("", AUDIT_DB)
    picked = list(named) if is_for_every_table else _picked(flags, named, unpicked)
    sites = [site_of(name, _without(flags, *_LIMITS)) for name in named if name in picked]
    others = [site for name, site in unpicked.items() if name not in picked]
    return Job(sites, common, others, is_for_all=is_for_every_table or len(sites) > 1) if sites else alone


def _picked(flags: Given, tables: Mapping[str, Given], sites: Mapping[str, JobSite]) -> list[str]:
    """By `--site` or a start URL, or else by `--db`, which may be no site's."""
    names = sorted({_pick(url, tables) for url in (*flags.values.get("site", ()), *map(start_url, flags.urls))})
    if flags.urls and len(names) > 1:
        raise UsageError(f"{names[0]} and {names[1]} are two sites. Name one, or none for the whole job.")
    db = flags.options().state_path.resolve()
    return names or [name for name, site in sites.items() if site.given.options().state_path.resolve() == db][:1]


def _named(tables: Sequence[Given]) -> dict[str, Given]:
    """A site goes by its origin, or by its whole start URL if another shares that."""
    urls = [start_url(table.urls[0]) for table in tables]
    origins = list(map(origin_of, urls))
    names = [url if origins.count(origin) > 1 else origin for url, origin in zip(urls, origins, strict=True)]
    for name in names:
        if names.count(name) > 1:
            raise UsageError(f"Two [[site]] tables have the url {name}. Keep one of them.")
    return dict(zip(names, tables, strict=True))


def _pick(url: str, tables: Mapping[str, Given]) -> str:
    """The name of the site whose start URL is nearest to this one."""
    origin, path = split(url)
    matches = []
    for name, given in tables.items():
        for own_url in [*given.urls, *filter(None, [given.values.get("public_url")])]:
            own_origin, own_path = split(start_url(own_url))
            folder = folder_of(own_path)
            if are_twins(origin, own_origin):
                matches.append((origin == own_origin, f"{path}/".startswith(folder) * len(folder), name))
    if not matches:
        known = f"Its sites are {', '.join(tables)}" if tables else "It has no [[site]] table"
        raise UsageError(f"{origin} is not a site of the config file. {known}.")
    *nearness, name = max(matches)
    if len(ties := {match[-1] for match in matches if list(match[:-1]) == nearness}) > 1:
        raise UsageError(f"{url} could be any of {', '.join(sorted(ties))}. Name one of them.")
    return name


def _audit_db(site: str) -> str:
    name = re.sub(r"[^\w.]+", "-", site.partition("://")[2]).strip("-")
    return f"audit-{name}.db"


def _without(given: Given, *names: str) -> Given:
    return replace(given, values={name: value for name, value in given.values.items() if name not in names})
