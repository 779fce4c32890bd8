"""How to reach a site."""

import base64
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from crawler.config.credentials import is_secret_header
from crawler.config.options import Options
from crawler.errors import UsageError
from crawler.urls.hosts import NamedHosts
from crawler.urls.normalise import origin_of, resolve
from crawler.urls.robots import TOKEN
from crawler.version import __version__

USER_AGENT = f"{TOKEN}/{__version__} (sitemap generator)"


class HttpRequest(NamedTuple):
    url: str
    site: str | None  # for whose sake it is sent
    headers: Mapping[str, str]
    method: str = "GET"
    body: bytes | None = None


@dataclass(frozen=True)
class HttpSettings:
    timeout: float
    headers: Mapping[str, str]
    credentials: Mapping[str, str] = field(repr=False)  # headers too
    proxy: str | None = field(repr=False)
    ca_bundle: str | None
    insecure: bool
    hosts: NamedHosts

    def headers_for(self, url: str, site: str | None) -> dict[str, str]:
        """With the credentials only if `url` is on `site`."""
        return {**self.headers, **self.credentials} if origin_of(url) == site else dict(self.headers)


def http_settings(options: Options, urls: Iterable[str] = ()) -> HttpSettings:
    """`urls` are those that the user gave besides the options."""
    headers = {"User-Agent": (options.user_agent or USER_AGENT).strip()}
    credentials = {}
    if options.auth:
        token = base64.b64encode(options.auth.encode(errors="surrogateescape")).decode()
        credentials["Authorization"] = f"Basic {token}"
    for header in options.header:
        name, _, text = header.partition(": ")
        value = os.fsencode(text).decode("latin-1")  # which http.client turns back into the same bytes
        if is_secret_header(name):
            credentials[name] = value
        else:
            headers[name] = value
    named = filter(None, map(resolve, [*urls, *options.from_sitemap, options.public_url or ""]))
    hosts = NamedHosts(tuple(map(origin_of, named)), options.allow_host)
    ca_bundle = options.ca_bundle and str(Path(options.ca_bundle).absolute())
    if ca_bundle and not Path(ca_bundle).exists():
        raise UsageError(f"--ca-bundle {options.ca_bundle} does not exist.")
    return HttpSettings(options.timeout, headers, credentials, options.proxy, ca_bundle, options.insecure, hosts)


def merge_cookies(earlier: str, later: str) -> str:
    """Two Cookie headers as one, in which a name has its later value."""
    pairs = filter(None, map(str.strip, f"{earlier};{later}".split(";")))
    return "; ".join({pair.partition("=")[0]: pair for pair in pairs}.values())
