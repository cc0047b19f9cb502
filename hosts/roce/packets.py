"""RoCEv2's Reliable Connection on the wire. The codec is `wire.py`, which MRC shares.

Ethernet | IPv6 | UDP | BTH | RETH, in a message's first packet only | ImmDt | payload, pad | iCRC
"""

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

# AETH syndromes, beside those in wire.py
NAK_NOT_READY = 0x20  # RNR; its low five bits are a time to wait
NAK_SEQUENCE = 0x60

MAX_QPS = 256


def rc_qpn(qpn: int, index: int) -> int:
    """The number on the wire of one of the RC QPs behind a queue pair."""
    return (qpn * MAX_QPS + index) & 0xFFFFFF
