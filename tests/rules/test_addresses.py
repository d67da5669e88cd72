"""The address guard as a pure function. Nothing here opens a connection."""

import pytest

from crawler.rules.addresses import Guard, is_public

PUBLIC = "93.184.216.34"
PRIVATE = ["127.9.9.9", "0.0.0.0", "10.0.0.1", "172.31.0.1", "192.168.0.1", "169.254.1.1", "100.64.0.1", "192.0.0.9"]
PRIVATE += ["224.0.0.1", "255.255.255.255", "::", "[::1]", "fe80::1%eth0", "fd00::1", "fec0::1", "ff0e::1"]
WRAPPED = ["::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1", "64:ff9b:1::1", "2002:7f00:1::", "2001::1"]


@pytest.mark.parametrize("address", [*PRIVATE, *WRAPPED, "", "localhost", "0x7f.1"])
def test_what_is_not_plainly_public_is_refused(address):
    assert not Guard().permits(address)
    assert Guard(lifted=True).permits(address)


@pytest.mark.parametrize("address", [PUBLIC, "172.32.0.1", "[2606:2800::1]", f"::ffff:{PUBLIC}", f"64:ff9b::{PUBLIC}"])
def test_public_addresses(address):
    assert is_public(address)
    assert Guard().permits(address)


def test_a_seed_may_be_private_but_may_not_turn_private():
    assert Guard(seed=True).permits("10.0.0.1")
    assert Guard(seed=True, first="10.0.0.1").permits("10.0.0.1")
    assert not Guard(seed=True, first=PUBLIC).permits("10.0.0.1")


def test_a_private_site_may_lead_only_to_its_own_address():
    assert Guard(grant="10.0.0.1").permits("10.0.0.1")
    assert not Guard(grant="10.0.0.1").permits("10.0.0.2")
