cimport cython

from mrclab.hosts.wire.octets cimport crc, join_with_crc, part

cdef long BODY, MASK, _CRC_RESIDUE

cpdef long unwrap(long number, long near) except? -1


cdef class Framer:
    cdef public object _ack_class, _addresses, _data_class, _udp_port
    cdef public list _ethernet

    cpdef bytes frame(self, long plane, entropy, headers, rest)


@cython.locals(start=long, end=long, length=long, first=long)
cpdef parse(bytes frame, address, udp_port=*)
