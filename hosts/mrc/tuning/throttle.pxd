from mrclab.hosts.ev cimport Ev
from mrclab.hosts.mrc.scoreboard cimport Sent
from mrclab.hosts.mrc.tuning.roundtrip cimport RoundTrip

cdef double inf
cdef long FEW_PACKETS


cdef class Throttle:
    cdef public object _paths
    cdef public RoundTrip _round_trip

    cpdef bint on_delivery(self, Sent sent, double now) except -1
    cpdef bint would_hold_up_the_end(self, Sent sent) except -1
