"""RoCEv2's Reliable Connection on the wire. The codec is `hosts/wire`, which MRC shares.

Ethernet | IPv6 | UDP | BTH | RETH, in a message's first packet only | ImmDt | payload, pad | iCRC
"""

from mrclab.hosts import wire

WRITE_FIRST = 0x06
WRITE_MIDDLE = 0x07
WRITE_LAST = 0x08
WRITE_LAST_IMM = 0x09
WRITE_ONLY = 0x0A
WRITE_ONLY_IMM = 0x0B
ACK = 0x11
CNP = 0x81

BECN = 0x40 << 24  # in the BTH's word that holds the QPN; set in a CNP
CNP_PADDING = bytes(16)

NAK_NOT_READY, NAK_SEQUENCE = wire.NAK_NOT_READY, wire.NAK_SEQUENCE

MAX_QPS = 256


def rc_qpn(qpn: int, index: int) -> int:
    """The number on the wire of one of the RC QPs behind a queue pair."""
    return (qpn * MAX_QPS + index) & 0xFFFFFF
