"""The address guard: which IP addresses a request may connect to."""

from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple

_NAT64 = ip_network("64:ff9b::/96")
_LOW_32_BITS = 0xFFFFFFFF
_GLOBAL_UNICAST = ip_network("2000::/3")
_RESERVED = (
    ip_network("192.0.0.0/24"),  # Older Pythons call it global.
    ip_network("168.63.129.16/32"),  # Azure's platform address.
)


class Guard(NamedTuple):
    """Keeps the requests to one origin off private networks, unless the operator meant them to go there."""

    lifted: bool = False  # By --allow-private.
    seed: bool = False  # The operator named this origin.
    first: str | None = None  # The address at which it first answered.
    grant: str | None = None  # The private address of the site that led here.

    def permits(self, address: str) -> bool:
        if self.lifted or is_public(address) or address == self.grant:
            return True
        # A seed may be private, but one that was public cannot turn private by changing its DNS.
        was_public = self.first is not None and is_public(self.first)
        return self.seed and not was_public


@lru_cache(maxsize=4096)
def is_public(text: str) -> bool:
    """Whether the text is an IP address on the public internet. It may have brackets and a zone."""
    without_zone = text.strip("[]").partition("%")[0]
    try:
        address = ip_address(without_zone)
    except ValueError:
        return False
    if isinstance(address, IPv4Address):
        return _is_public_ipv4(address)

    embedded = _embedded_ipv4(address)
    if embedded is not None:
        return _is_public_ipv4(embedded)
    return address in _GLOBAL_UNICAST and address.is_global


def grant_of(address: str | None) -> str | None:
    """The private address that a page's links may reach: the one that the page itself came from, if any."""
    if address and not is_public(address):
        return address
    return None


def _is_public_ipv4(address: IPv4Address) -> bool:
    is_reserved = any(address in network for network in _RESERVED)
    return address.is_global and not address.is_multicast and not is_reserved


def _embedded_ipv4(address: IPv6Address) -> IPv4Address | None:
    """The IPv4 address that a NAT64, IPv4-mapped or 6to4 address stands for."""
    if address in _NAT64:
        return IPv4Address(int(address) & _LOW_32_BITS)
    return address.ipv4_mapped or address.sixtofour
