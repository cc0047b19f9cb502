"""How nodes are numbered on the wire.

A uSID is 16 bits: a host's is its number, and a switch's has its plane in the first hex digit, so
p2l1 is 2001, p2s3 is 2803 and p2c4 is 2c04. A host's own IPv6 address is fd00:0:LEAF::HOST on all of
its ports.
"""

from collections.abc import Sequence
from ipaddress import IPv4Address, IPv6Address

MAX_PLANES = 15
MAX_HOSTS = 0xFFF
MAX_USIDS = 6  # what one address holds after the locator block

LOCATOR_BLOCK = 0xFCBBBB00
LOCATOR_BYTES = LOCATOR_BLOCK.to_bytes(4)
LOCATOR_PREFIX = "fcbb:bb00::/32"
HOST_PREFIX = "fd00::/32"
MANAGEMENT_NETWORK = IPv4Address("10.0.0.0")

# Links are point to point, so Ethernet has nothing to decide: every port answers to this address.
PORT_MAC = bytes.fromhex("020000000001")

FIRST_USID = {"leaf": 0x000, "spine": 0x800, "core": 0xC00}
MAX_SWITCHES = {"leaf": 0x7FF, "spine": 0x3FF, "core": 0x3FF}  # per plane


def switch_usid(plane: int, role: str, number: int) -> int:
    return plane << 12 | FIRST_USID[role] + number


def sid(usid: int) -> int:
    """The first 48 bits of an address whose next uSID is `usid`."""
    return LOCATOR_BLOCK << 16 | usid


def usid_address(usids: Sequence[int]) -> bytes:
    """The destination address that visits `usids` in turn."""
    return packed_address([usid.to_bytes(2) for usid in usids])


def packed_address(usids: Sequence[bytes]) -> bytes:
    """The same, from uSIDs of two bytes each."""
    return (LOCATOR_BYTES + b"".join(usids)).ljust(16, b"\0")


def leaf_prefix(leaf: int) -> int:
    """The /48 of the hosts under a leaf, as a whole address."""
    return 0xFD00 << 112 | leaf << 80


def host_address(leaf: int, host: int) -> IPv6Address:
    return IPv6Address(leaf_prefix(leaf) | host)


def management_address(host: int) -> IPv4Address:
    return MANAGEMENT_NETWORK + host


def usids_of(address: bytes) -> list[int]:
    """The uSIDs left in an address. There are none outside the locator block."""
    if not address.startswith(LOCATOR_BYTES):
        return []
    usids = [int.from_bytes(address[at : at + 2]) for at in range(4, 16, 2)]
    while usids and not usids[-1]:
        usids.pop()
    return usids


def switch_role(usid: int) -> tuple[str, int]:
    """A switch's role, and its number among those of that role."""
    role = next(role for role, first in reversed(FIRST_USID.items()) if usid & 0xFFF >= first)
    return role, (usid & 0xFFF) - FIRST_USID[role]


def usid_name(usid: int) -> str | None:
    """The usual name of the node with this uSID, if any can have it."""
    if usid <= MAX_HOSTS:
        return f"h{usid}" if usid else None
    role, number = switch_role(usid)
    return f"p{usid >> 12}{role[0]}{number}" if number else None
