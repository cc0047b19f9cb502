cimport cython

cimport mrclab.hosts.wire.codes as codes
cimport mrclab.hosts.wire.icrc as icrc
from mrclab.hosts.wire.octets cimport part, u16, u32

cdef long ICRC_BYTES, NEXT_IS_IPV6, NEXT_IS_SRH, NEXT_IS_UDP, P_KEY, PSN_MASK
cdef long _BODY_AT, _BTH_AT, _IPV6_BYTES, _PARTITION_BITS, _UDP_AT


@cython.freelist(4)
cdef class Packet:
    cdef public bytes frame, source
    cdef public long body, end, dscp, entropy, udp_length, opcode, qpn, flags, psn, p_key, nominal_bytes
    cdef public bint congested, trimmed, ack_request, resent, in_our_partition

    cpdef _interpret(self)
    cpdef tuple header(self, layout)


cpdef long bth_flags(bint ack_request=*, bint resent=*) except -1

@cython.locals(dscp=long)
cpdef (long, bint) traffic_class(bytes frame) except *

@cython.locals(next_header=long)
cdef long _find_inner(bytes frame) except -1

@cython.locals(udp=long, bth=long, packet=Packet)
cdef Packet _peek(bytes frame, long inner, long trimmed_dscp, long last_hop_dscp)

cpdef long pad_bytes(Packet packet) except -1


cdef class Parser:
    cdef public bytes _address
    cdef public long _udp_port, _trimmed_dscp, _last_hop_dscp

    @cython.locals(inner=long, end=long)
    cpdef Packet parse(self, bytes frame)
