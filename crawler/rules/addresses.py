"""The address guard: which addresses a request may connect to."""

from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Older Pythons call the first one global. The second is Azure's platform address.
_RESERVED = (ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32"))


@lru_cache(4096)
def is_public(text: str) -> bool:
    try:
        address = ip_address(text.strip("[]").partition("%")[0])
    except ValueError:
        return False
    if isinstance(address, IPv6Address):
        inner = IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else None
        if inner := inner or address.ipv4_mapped or address.sixtofour:
            return is_public(str(inner))
        return address in _GLOBAL_UNICAST and address.is_global
    return address.is_global and not address.is_multicast and not any(address in network for network in _RESERVED)


def grant_of(address: str | None) -> str | None:
    """What came from a private address may lead to that address again."""
    return address if address and not is_public(address) else None


class Guard(NamedTuple):
    lifted: bool = False  # By --allow-private.
    seed: bool = False  # The operator named this origin.
    first: str | None = None  # The address at which it first answered.
    grant: str | None = None  # The private address of the site that led here.

    def permits(self, address: str) -> bool:
        if self.lifted or is_public(address) or address == self.grant:
            return True
        # A seed may be private, but one that was public cannot turn private by changing its DNS.
        return self.seed and not (self.first and is_public(self.first))
