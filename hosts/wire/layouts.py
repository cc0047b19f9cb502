"""Where the fields of each header lie (6.2.2, 7.5.5, 7.5.6)."""

from struct import Struct
from typing import NamedTuple

IPV6 = Struct("!IHBB16s16s")  # version, class and flow label; length; next header; hop limit; from; to
UDP = Struct("!HHHH")
BTH = Struct("!BBHII")  # opcode; pad count; p_key; QPN; flags and PSN
METH = Struct("!HH")  # rqmsn; msn
TSETH = Struct("!H2x")  # timestamp
RETH = Struct("!QII")  # address; key; length of the whole message
WORD = Struct("!I")  # ImmDt, and AETH: syndrome and msn
SETH = Struct("!xBhIHHIBBhQHHI")  # with CC_STATE; the fields are those of `Sack`
NETH = Struct("!2xBxIHHIBxH")  # reason; entropy; both QPNs; PSN; cc_type; timestamp
PETH = Struct("!4xH2xHHH2x")  # probe id; both QPNs; timestamp
PROBE_ID = Struct("!4xH")  # as much of a PETH as a trim must leave
ERTH = Struct("!xB2xI4xH2x")  # operation; port mask; timestamp
EETH = Struct("!xB26xH6x")  # operation << 2; timestamp

ETHERTYPE_IPV6 = b"\x86\xdd"
NEXT_IS_IPV6, NEXT_IS_UDP, NEXT_IS_SRH = 41, 17, 43
ICRC_BYTES = 4


class Sack(NamedTuple):
    """The fields of a SETH as they lie on the wire. `SackHeader` gives their meaning."""

    flags: int
    ack_psn_offset: int  # the triggering PSN less cack_psn, or the probe's id
    entropy: int
    requester_qpn: int
    responder_qpn: int
    cack_psn: int
    cc_type: int
    mpr: int
    sack_offset: int  # the bitmap's first PSN less cack_psn
    bitmap: int
    timestamp: int
    ooo_count: int
    cc_state: int  # restore_cwnd (1 bit), rcv_cwnd_pen (7 bits), rcvd_bytes / 256 (24 bits)
