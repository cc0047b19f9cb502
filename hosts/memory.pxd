cimport cython

from mrclab.hosts.wire.octets cimport part

cdef long _PERIOD
cdef bytes _NOISE


cdef class Region:
    pass


cdef class Pattern(Region):
    cdef public long _shift, _filled, wrong_writes
    cdef public dict _islands
    cdef public object size, seed

    @cython.locals(start=long)
    cpdef bytes read(self, long offset, long length)

    cpdef write(self, long offset, data)


cdef class Memory:
    cdef public object _rng, _next_address
    cdef public dict _regions

    cpdef bint place(self, key, address, payload) except -1
