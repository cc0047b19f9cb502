cimport cython

from mrclab.hosts.ev cimport Ev
from mrclab.hosts.policies.base cimport PathPolicy


cdef class Round:
    cdef public list began_with, waiting


cdef class Rotation(PathPolicy):
    cdef public object _random_bits
    cdef public dict _rounds
    cdef public set _congested

    @cython.locals(ev=Ev, this_round=Round)
    cpdef choose(self, evs, now)

    @cython.locals(bits=long, drawn=long)
    cpdef Py_ssize_t _draw(self, long count) except -1
