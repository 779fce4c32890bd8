"""How to reach a site."""

import base64
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from crawler.config.credentials import is_secret_header
from crawler.config.options import Options
from crawler.errors import UsageError
from crawler.urls.hosts import NamedHosts
from crawler.urls.normalise import origin_of, resolve
from crawler.urls.robots import TOKEN
from crawler.version import __version__

USER_AGENT = f"{TOKEN}/{__version__} (sitemap generator)"

_CA_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR")


@dataclass(frozen=True)
class HttpSettings:
    timeout: float
    headers: Mapping[str, str]
    credentials: Mapping[str, str] = field(repr=False)  # headers too
    proxy: str | None = field(repr=False)
    ca_bundle: str | None
    insecure: bool
    hosts: NamedHosts

    def credentials_for(self, url: str, site: str | None) -> dict[str, str]:
        """None at all, unless `url` is on `site`."""
        return dict(self.credentials) if origin_of(url) == site else {}

    def headers_for(self, url: str, site: str | None) -> dict[str, str]:
        return dict(self.headers) | self.credentials_for(url, site)

    def verification(self) -> bool | str:
        """As requests takes it: False, a bundle's path, or True for certifi's."""
        if self.insecure:
            return False
        return next(filter(None, (self.ca_bundle, *map(os.environ.get, _CA_VARIABLES))), True)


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
    return HttpSettings(
        options.timeout, headers, credentials, options.proxy, _ca_bundle(options), options.insecure, hosts
    )


def _ca_bundle(options: Options) -> str | None:
    if not options.ca_bundle:
        return None
    if not Path(options.ca_bundle).exists():
        raise UsageError(f"--ca-bundle {options.ca_bundle} does not exist.")
    return str(Path(options.ca_bundle).absolute())


def merge_cookies(earlier: str, later: str) -> str:
    """Two Cookie headers as one, in which a name has its later value."""
    pairs = filter(None, map(str.strip, f"{earlier};{later}".split(";")))
    return "; ".join({pair.partition("=")[0]: pair for pair in pairs}.values())
