"""The numbers that the specification gives a meaning to: opcodes, flags and reasons."""

from mrclab.fabric.dscp import DEFAULT_DSCPS

UDP_PORT = 4791
P_KEY = 0xFFFF
ID_COUNT = 65_536  # a probe or an endpoint request has a 16-bit id
ENDPOINT_QPN = 2  # for messages between hosts that belong to no connection

# The default traffic classes. A fabric's own are in `fabric.topology.dscp`.
DSCP_NO_TRIM = DEFAULT_DSCPS.no_trim
DSCP_TRIMMABLE = DEFAULT_DSCPS.trimmable
DSCP_TRIMMABLE_RETX = DEFAULT_DSCPS.resent
DSCP_TRIMMED = DEFAULT_DSCPS.trimmed
DSCP_TRIMMED_LASTHOP = DEFAULT_DSCPS.trimmed_last_hop
DSCP_CONTROL = DEFAULT_DSCPS.control

ECN_CAPABLE = 2
ECN_CONGESTED = 3

# Opcodes
WRITE_FIRST = 0xC6
WRITE_MIDDLE = 0xC7
WRITE_LAST = 0xC8
WRITE_LAST_IMM = 0xC9
WRITE_ONLY = 0xCA
WRITE_ONLY_IMM = 0xCB
ACK = 0xD1
ENDPOINT_REQUEST = 0xD8
ENDPOINT_RESPONSE = 0xD9
SACK = 0xDC
NACK = 0xDD
PROBE = 0xDE

# BTH flags
ACK_REQUEST = 0x80
RETRANSMISSION = 0x20
HAS_TIMESTAMP = 0x10

# AETH syndromes
SYNDROME_ACK = 0x1F
NAK_NOT_READY = 0x20  # RNR, which MRC never sends. Its low five bits are a time to wait
NAK_SEQUENCE = 0x60  # nor this
NAK_INVALID_REQUEST = 0x61
NAK_REMOTE_ACCESS = 0x62
NAK_REMOTE_OPERATION = 0x63

# NACK reasons
NACK_TRIMMED = 0x01
NACK_TRIMMED_LASTHOP = 0x02
NACK_UNEXPECTED_EVENT = 0x19

# SACK flags: the two bits of `m`, and `pr`
SACK_SKIP_ONCE = 0x20
SACK_BAD_PATH = 0x40
SACK_PROBE_REPLY = 0x02

# Endpoint operations
PORT_STATUS = 0
EV_PROBE = 1
