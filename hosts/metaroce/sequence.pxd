cimport cython

from mrclab.hosts.verbs cimport Write

cdef long SACK_BITS


cdef class Sent:
    cdef public Write write
    cdef public long offset, length, msn, stamp


cdef class MetaRoceFlow:
    cdef public long id, home, plane, entropy, window, una, next_fsn, stamp, timeouts, last_tries, packets, losses
    cdef public double sent_at, backoff, rtt_s, deviation_s, last_rtt_s
    cdef public bint queued, timer_set
    cdef public dict flying

    cpdef bint has_room(self) except -1
    cpdef long acknowledge(self, long cumulative_fsn, bits) except? -1

    @cython.locals(sent=Sent)
    cpdef list overtaken(self, long stamp)

    cpdef measure(self, double rtt_s)
    cpdef double rto_s(self, double connection_rtt_s) except? -1
