"""Which origins are one site, and which may be on a private address."""

from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address
from urllib.parse import urlsplit

_NAT64 = IPv6Network("64:ff9b::/96")


def bare_host(origin: str) -> str:
    """Host and explicit port without a leading `www.`: what twins have in common."""
    return origin.partition("://")[2].removeprefix("www.")


def are_twins(origin: str, other: str) -> bool:
    return bare_host(origin) == bare_host(other)


def may_lead_to(start: str, origin: str) -> bool:
    """Whether a start URL on the origin `start` may redirect to `origin` and make it the site."""
    return are_twins(start, origin) or origin.endswith("." + bare_host(start))


def host_of(origin: str) -> str:
    return urlsplit(origin).hostname or ""


def host_and_port(origin: str) -> str:
    """An origin's host and port, as --allow-host takes them."""
    parts = urlsplit(origin)
    if parts.port is None:
        return f"{parts.netloc}:{443 if parts.scheme == 'https' else 80}"
    return parts.netloc


def is_loopback(host: str) -> bool:
    """Judged by the host's spelling alone."""
    if address := _address(host):
        return address.is_loopback
    return host.rstrip(".").rpartition(".")[2] == "localhost"


def is_private(host: str) -> bool:
    """Judged by the host's spelling alone: localhost, or any address that is not one of the public internet."""
    if address := _address(host):
        return not address.is_global or address.is_multicast
    return is_loopback(host)


def _address(host: str) -> IPv4Address | IPv6Address | None:
    """An IPv6 address that stands for an IPv4 one gives that."""
    try:
        address = ip_address(host)
    except ValueError:
        return None
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


@dataclass(frozen=True)
class NamedHosts:
    """A site must not aim the crawler at the network that it runs in, so only these may be on a private address."""

    origins: tuple[str, ...] = ()  # of the URLs that the user gave
    allowed: tuple[str, ...] = ()  # by --allow-host

    def allow(self, origin: str, site: str | None, is_on_a_private_address: Callable[[str], bool]) -> bool:
        """Whether `origin` may be on a private address. The function is given a host."""
        with_port = host_and_port(origin)
        if origin in self.origins or with_port in self.allowed or with_port.rpartition(":")[0] in self.allowed:
            return True
        for named in self.origins:
            stands_for_it = are_twins(named, origin) or (origin == site and may_lead_to(named, origin))
            if stands_for_it and is_on_a_private_address(host_of(named)):
                return True
        return False
