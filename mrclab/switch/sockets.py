"""Linux's packet sockets: one shared ring that receives from every port, and a socket per port to send.

A ring costs no system call per frame and keeps frames in their order of arrival. Its size, unlike that of
a socket's buffer, is not capped for a user without root. Sending needs a socket per port because frames
that wait in a port's qdisc are charged to the socket, and one full port must not hold up the others.
"""

import ctypes
import fcntl
import mmap
import socket
import struct
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

from mrclab.errors import MrclabError

# From linux/if_packet.h, linux/if_ether.h, linux/sockios.h, linux/filter.h and asm/socket.h.
SOL_PACKET = 263
PACKET_ADD_MEMBERSHIP = 1
PACKET_RX_RING = 5
PACKET_STATISTICS = 6
PACKET_VERSION = 10
PACKET_IGNORE_OUTGOING = 23
PACKET_MR_PROMISC = 1
TPACKET_V2 = 1
TP_STATUS_VLAN_VALID = 1 << 4
ETH_P_ALL = 3
SIOCGIFMTU = 0x8921
SO_ATTACH_FILTER = 26
SO_SNDBUFFORCE = 32
_BPF_LOAD, _BPF_IF_ABOVE, _BPF_IF_AT_LEAST, _BPF_RETURN = 0x20, 0x25, 0x35, 0x06
_BPF_INTERFACE_INDEX = 0xFFFFF008

# The start of a slot: status, length, length kept, offset of the frame, and the interface's index.
SLOT_HEADER = struct.Struct("=IIIH22xi")
_SLOT_VLAN = struct.Struct("=24xHH")
_SLOT_OVERHEAD = 128  # the kernel's header, Ethernet's, and VLAN tags
_SLOTS_PER_BLOCK = 32
_MAX_RING_BYTES = 32 << 20
_MAX_FILTER_RANGES = 256

SEND_BUFFER_BYTES = 16 << 20


def _packet_socket() -> socket.socket:
    try:
        return socket.socket(socket.AF_PACKET, socket.SOCK_RAW | socket.SOCK_NONBLOCK, 0)
    except PermissionError:
        raise MrclabError("The switch needs raw sockets. Run it as root, or in a user namespace.") from None


class Port:
    """Sends on one interface, through its qdisc."""

    def __init__(self, interface: str) -> None:
        try:
            self.index = socket.if_nametoindex(interface)
        except (OSError, ValueError):
            raise MrclabError(f"There is no network interface called '{interface}'.") from None
        self.socket = _packet_socket()
        try:
            self.socket.setsockopt(socket.SOL_SOCKET, SO_SNDBUFFORCE, SEND_BUFFER_BYTES)
        except PermissionError:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER_BYTES)
        self.socket.bind((interface, 0))  # with no protocol, it receives nothing
        request = struct.pack("16s24x", interface.encode())
        self.mtu: int = struct.unpack_from("16xi", fcntl.ioctl(self.socket, SIOCGIFMTU, request))[0]


class Ring:
    """The kernel fills the slots in turn and sets their status; the reader clears it to hand one back."""

    def __init__(self, ports: list[Port]) -> None:
        largest = max((port.mtu for port in ports), default=0)
        self.slot_size = _slot_size(largest)
        block_size = self.slot_size * _SLOTS_PER_BLOCK
        blocks = min(max(len(ports), 32), _MAX_RING_BYTES // block_size)
        self.size = blocks * block_size
        self.socket = _packet_socket()
        self.socket.setsockopt(SOL_PACKET, PACKET_VERSION, TPACKET_V2)
        self.socket.setsockopt(SOL_PACKET, PACKET_IGNORE_OUTGOING, 1)
        _accept_only(self.socket, [port.index for port in ports])
        shape = struct.pack("4I", block_size, blocks, self.slot_size, blocks * _SLOTS_PER_BLOCK)
        self.socket.setsockopt(SOL_PACKET, PACKET_RX_RING, shape)
        self.memory = mmap.mmap(self.socket.fileno(), self.size)
        for port in ports:
            membership = struct.pack("iH10x", port.index, PACKET_MR_PROMISC)
            self.socket.setsockopt(SOL_PACKET, PACKET_ADD_MEMBERSHIP, membership)
        _bind_to_every_interface(self.socket)
        self._drops = 0

    def drops(self) -> int:
        """Frames so far that found the ring full. The kernel's own count starts again at each reading."""
        self._drops += int.from_bytes(
            self.socket.getsockopt(SOL_PACKET, PACKET_STATISTICS, 8)[4:], sys.byteorder
        )
        return self._drops

    def with_vlan_tag(self, slot: int, frame: bytes) -> bytes:
        """The kernel moves a frame's outer tag into the slot's header; this puts it back."""
        tag, ether_type = _SLOT_VLAN.unpack_from(self.memory, slot)
        return frame[:12] + struct.pack(">HH", ether_type, tag) + frame[12:]


def _slot_size(mtu: int) -> int:
    # A block must be a whole number of pages.
    unit = mmap.PAGESIZE // _SLOTS_PER_BLOCK
    return (mtu + _SLOT_OVERHEAD + unit - 1) // unit * unit


def _accept_only(receiver: socket.socket, indexes: list[int]) -> None:
    runs = [[i for _, i in run] for _, run in groupby(enumerate(sorted(indexes)), lambda p: p[1] - p[0])]
    if len(runs) > _MAX_FILTER_RANGES:
        runs = [sorted(indexes)]  # a filter's size is limited, and the reader skips strangers anyway
    program = [(_BPF_LOAD, 0, 0, _BPF_INTERFACE_INDEX)]
    for run in runs:
        program += [
            (_BPF_IF_AT_LEAST, 0, 2, run[0]),
            (_BPF_IF_ABOVE, 1, 0, run[-1]),
            (_BPF_RETURN, 0, 0, 1 << 30),
        ]
    program.append((_BPF_RETURN, 0, 0, 0))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    receiver.setsockopt(
        socket.SOL_SOCKET, SO_ATTACH_FILTER, struct.pack("HP", len(program), ctypes.addressof(code))
    )


def _bind_to_every_interface(receiver: socket.socket) -> None:
    # Python's own bind insists on the name of an interface.
    address = struct.pack("HH16x", socket.AF_PACKET, socket.htons(ETH_P_ALL))
    if ctypes.CDLL(None, use_errno=True).bind(receiver.fileno(), address, len(address)):
        raise OSError(ctypes.get_errno(), "Cannot bind the switches' packet socket")


def close_all(sockets: Iterable[socket.socket]) -> None:
    """Closing a packet socket waits some 20 ms in the kernel, but any number can wait together."""
    with ThreadPoolExecutor(64) as pool:
        pool.map(socket.socket.close, sockets)
