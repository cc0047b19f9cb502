# What `wire.name` means in a module that cimports the package. Any other name is looked up as in Python.

from mrclab.hosts.wire.codes cimport (
    ACK, ACK_REQUEST, NACK, NACK_TRIMMED, NACK_TRIMMED_LASTHOP, NACK_UNEXPECTED_EVENT, PROBE, SACK, SYNDROME_ACK,
    WRITE_FIRST, WRITE_LAST, WRITE_LAST_IMM, WRITE_MIDDLE, WRITE_ONLY, WRITE_ONLY_IMM,
)
from mrclab.hosts.wire.frames cimport Packet, Parser, bth_flags
from mrclab.hosts.wire.headers cimport (
    RCVD_BYTES_UNIT, NackHeader, SackHeader, WriteHeader, nominal_bytes, pack_write, timestamp_of,
)
from mrclab.hosts.wire.psn cimport PsnWindow, psn_distance, unwrap, wrap
from mrclab.hosts.wire.route cimport Route, entropy_of
