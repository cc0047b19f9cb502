from mrclab.hosts.ev cimport Ev
from mrclab.hosts.mrc.tuning.roundtrip cimport RoundTrip


cdef class Blame:
    cdef public object _paths
    cdef public RoundTrip _round_trip
    cdef public bint _gives_benefit_of_doubt
    cdef public dict suspects, _asked_at, _silent_in_plane
    cdef public double queues_until, flood_until

    cpdef note_long_queue(self, double now)
    cpdef note_flood(self, double now)
    cpdef clear(self, Ev ev)
