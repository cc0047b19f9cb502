cimport cython

from mrclab.hosts.wire.octets cimport part

@cython.locals(start=long)
cdef bytes _noise_at(place, long length)

@cython.locals(noise=bytes)
cdef bint _is_noise_at(place, data) except -1


cdef class Memory:
    cdef public object _rng, _next_address
    cdef public dict _regions

    cpdef bint place(self, key, address, payload) except -1
