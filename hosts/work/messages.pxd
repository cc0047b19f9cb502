cimport cython

cimport mrclab.hosts.wire.octets as octets
from mrclab.hosts.memory cimport Pattern, Region


cdef class Payload(Region):
    cdef public object size
    cdef public bytes _numbers
    cdef public Pattern _test_data

    @cython.locals(beyond=long)
    cpdef read(self, long offset, long length)


cdef class Inbox(Region):
    cdef public object size, _slots, _numbers
    cdef public dict _test_data
    cdef public long _next_slot
    cdef public bint all_right

    @cython.locals(half_bytes=long, within=long, beyond=long, test_data=Pattern)
    cpdef write(self, long offset, data)
