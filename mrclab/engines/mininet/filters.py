"""Egress filters, set over netlink. Running `tc` takes milliseconds per namespace, too long for a fault."""

import os
import socket
import struct

from mrclab.engines.mininet import bpf
from mrclab.engines.mininet.linux import ETH_P_ALL
from mrclab.errors import MrclabError

_RTM_NEWTFILTER, _RTM_DELTFILTER = 44, 45
_REQUEST_WITH_ACK, _CREATE = 0x005, 0x600
_CLSACT_EGRESS = 0xFFFFFFF3
_KIND, _OPTIONS = 1, 2  # of a filter, and of an action
_BPF_ACTIONS, _BPF_LENGTH, _BPF_CODE, _BPF_FLAGS, _DIRECT_ACTION = 1, 4, 5, 8, 1
_MIRRED_PARAMETERS, _REDIRECT_TO_EGRESS = 2, 1
_STOLEN = 4  # "shot" would make send() fail, and so tell the sender

_LOSS_RANK, _CUT_RANK = 1, 2  # a loss comes first, so that it counts what it takes
_PLACEHOLDER = 0xFFFFFFFF


def _attribute(kind: int, *parts: bytes) -> bytes:
    body = b"".join(parts)
    return struct.pack("HH", len(body) + 4, kind) + body + bytes(-len(body) % 4)


def _program(code: bpf.Code) -> bytes:
    return _attribute(_BPF_LENGTH, struct.pack("H", len(code))) + _attribute(_BPF_CODE, bpf.as_bytes(code))


class EgressFilters:
    """Acts on the network namespace in which it was made. Interfaces go by index."""

    def __init__(self) -> None:
        self._socket = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE)

    def prepare(self, interface: int) -> None:
        """Add a filter that does nothing: the kernel may pause when the first comes or the last goes."""
        self._request(interface, _LOSS_RANK, _PLACEHOLDER, _program(bpf.NO_MATCH))

    def divert(self, interface: int, handle: int, code: bpf.Code, sink: int) -> None:
        """Send the frames that `code` matches to `sink` instead."""
        parameters = struct.pack("IIiiiiI", 0, 0, _STOLEN, 0, 0, _REDIRECT_TO_EGRESS, sink)
        mirred = _attribute(_KIND, b"mirred\0") + _attribute(
            _OPTIONS, _attribute(_MIRRED_PARAMETERS, parameters)
        )
        actions = _attribute(_BPF_ACTIONS, _attribute(1, mirred))
        self._request(interface, _LOSS_RANK, handle, _program(code) + actions)

    def stop_diverting(self, interface: int, handle: int) -> None:
        self._request(interface, _LOSS_RANK, handle, None)

    def set_cut(self, interface: int, cut: bool) -> None:
        """Discard every frame, uncounted."""
        options = _program(bpf.verdict(_STOLEN)) + _attribute(_BPF_FLAGS, struct.pack("I", _DIRECT_ACTION))
        self._request(interface, _CUT_RANK, 1, options if cut else None)

    def _request(self, interface: int, rank: int, handle: int, options: bytes | None) -> None:
        """Add a filter with these options, or with None remove it."""
        body = struct.pack("4xiIII", interface, handle, _CLSACT_EGRESS, rank << 16 | socket.htons(ETH_P_ALL))
        body += _attribute(_KIND, b"bpf\0")
        kind, flags = _RTM_DELTFILTER, _REQUEST_WITH_ACK
        if options is not None:
            body += _attribute(_OPTIONS, options)
            kind, flags = _RTM_NEWTFILTER, _REQUEST_WITH_ACK | _CREATE
        self._socket.send(struct.pack("IHHII", 16 + len(body), kind, flags, 0, 0) + body)
        if error := -struct.unpack_from("i", self._socket.recv(8192), 16)[0]:
            raise MrclabError(f"the kernel refused a filter: {os.strerror(error)}. Try `mrclab doctor`.")
