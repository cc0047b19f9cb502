cimport cython

from mrclab.hosts.mrc.scoreboard cimport Scoreboard, Sent
from mrclab.hosts.mrc.tuning.roundtrip cimport RoundTrip


cdef class LossFinder:
    cdef public object _requester
    cdef public Scoreboard _board
    cdef public RoundTrip _round_trip
    cdef public double _look_at, _stragglers_until

    @cython.locals(reorder_s=double)
    cpdef on_straggler(self, Sent sent, double now)

    cpdef bint is_due(self, double now) except -1

    @cython.locals(sent=Sent, certain=bint, reorder_s=double, tolerance_s=double)
    cpdef look(self, double now)

    cpdef bint _is_lost(self, Sent sent, bint certain, double reorder_s, double now) except -1
