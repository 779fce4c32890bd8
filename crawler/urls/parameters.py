"""A URL's parameters, and those among them that name a visit or a campaign and not a page."""

import re
from collections.abc import Iterable, Sequence
from itertools import filterfalse
from typing import NamedTuple
from urllib.parse import unquote

from crawler.urls.normalise import resolve, split

_WELL_KNOWN_NAMES = frozenset({"oscsid", "zenid", "cfid", "cftoken", "aspxautodetectcookiesupport"})
_ASP_NET_SESSION = re.compile(r"/\((?:[A-Z]\([\w-]*\))+\)(?=/)")
_TRACKING = re.compile(
    r"(?:utm_[^=]*|gclid|fbclid|msclkid|phpsessid|jsessionid"
    r"|pr_prod_strat|pr_rec_id|pr_rec_pid|pr_ref_pid|pr_seq|_pos|_sid|_ss)(?:=.*)?"  # Shopify's
    r"|sid=[0-9a-f]{32}",
    re.I,
)
_PATH_SESSION = re.compile(r";jsessionid=[^/;]*", re.I)


class Parameter(NamedTuple):
    name: str
    value: str


class VolatileId(NamedTuple):
    """Only some values count, as the same name may do real work elsewhere on the site."""

    name: str
    pattern: str  # of its values


def path_part(target: str) -> str:
    return target.partition("?")[0]


def parameters_of(target: str) -> list[Parameter]:
    query = target.partition("?")[2]
    return [_parameter(pair) for pair in query.split("&") if pair]


def _parameter(pair: str) -> Parameter:
    name, _, value = pair.partition("=")
    return Parameter(name, value)


def page_key(target: str) -> str:
    """The same for URLs whose parameters are in another order, or which give a pair twice."""
    path, mark, query = target.partition("?")
    return path + mark + "&".join(sorted(set(query.split("&"))))


def without_ids(target: str, learned: Sequence[VolatileId] = ()) -> str:
    """The URL without the well-known session ids, and without those that were learned."""

    def is_id(pair: str) -> bool:
        name, value = _parameter(pair)
        is_learned = any(name == known.name and re.fullmatch(known.pattern, value) for known in learned)
        return is_learned or name.lower() in _WELL_KNOWN_NAMES

    path, _, query = target.partition("?")
    return _joined(_ASP_NET_SESSION.sub("", path), filterfalse(is_id, query.split("&")))


def without_parameter(target: str, name: str) -> str:
    return without_ids(target, [VolatileId(name, ".*")])


def is_variant(target: str, of: str) -> bool:
    """Whether a link only varies the URL of the page that it is on, as a filter or a pager does."""
    if "?" not in target and "?" not in of:
        segments = target.strip("/").split("/")
        own_segments = of.strip("/").split("/")
        return segments[0] == own_segments[0] and len(set(segments) ^ set(own_segments)) <= 2
    if path_part(target) != path_part(of):
        return False
    parameters = set(parameters_of(target))
    own = set(parameters_of(of))
    names = {parameter.name for parameter in parameters}
    own_names = {parameter.name for parameter in own}
    return names <= own_names or (len(parameters - own) == 1 and not names.isdisjoint(own_names))


def strip_parameters(target: str, names: frozenset[str] = frozenset(), drop_query: bool = False) -> str:
    """A path and query without tracking ids, session ids and the parameters in `names`."""
    path, _, query = target.partition("?")
    if ";" in path:  # what is left may be a dot segment
        path = split(resolve("http://host" + _PATH_SESSION.sub("", path)) or "http://host/")[1]
    if drop_query or not query:
        return path
    kept = [pair for pair in query.split("&") if not _TRACKING.fullmatch(pair)]
    return _joined(path, [pair for pair in kept if unquote(pair.partition("=")[0]) not in names])


def _joined(path: str, pairs: Iterable[str]) -> str:
    query = "&".join(pairs)
    return f"{path}?{query}" if query else path
