cimport cython

from mrclab.hosts.wire.octets cimport crc, join_with_crc, part

cdef long BODY, MASK, STAMP_MASK, SACK_BITS, WRITE, WRITE_IMM, WRITE_IMM_LAST, ACK, ACK_REQUEST, IN_ORDER, OUT_OF_ORDER
cdef long NAK_UNSUPPORTED_FLOW, _CRC_RESIDUE, _HOP_LIMIT, _IPV6, _UDP

cpdef long unwrap(long number, long near) except? -1


cdef class Framer:
    cdef public object _ack_class, _addresses, _data_class, _udp_port
    cdef public list _ethernet

    cpdef bytes frame(self, long plane, entropy, headers, rest)


@cython.locals(start=long, end=long, length=long, first=long, ethertype=long, protocol=long)
cpdef parse(bytes frame, address, udp_port=*)
