cimport cython

cimport mrclab.hosts.wire.icrc as icrc
from mrclab.hosts.wire.octets cimport five_words, two_words

cdef long ECN_CAPABLE, NEXT_IS_IPV6, NEXT_IS_UDP, P_KEY, PSN_MASK
cdef long _ETHERNET_BYTES, _HOP_LIMIT, _IPV6_BYTES, _UDP_OVERHEAD

cpdef long entropy_of(long ev) except? -1
cdef bytes _ipv6_start(long first_word, long length, long next_header)


@cython.no_gc
cdef class Route:
    cdef public object plane, source, destination, path, dscps, _ethernet
    cdef public long entropy, udp_port, _control_dscp

    @cython.locals(pad=long, length=long, ecn=long, first_word=long, source_port=long)
    cpdef bytes frame(
        self, long dscp, long opcode, long qpn, long flags, long psn, headers, payload=*, long udp_length=*
    )
