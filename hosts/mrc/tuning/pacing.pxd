cimport cython

from mrclab.hosts.mrc.tuning.roundtrip cimport RoundTrip


cdef class Pacer:
    cdef public object _cc, _rng
    cdef public RoundTrip _round_trip
    cdef public bint _backs_off, _clear
    cdef public long _packet_bytes, _packets_left
    cdef public double level, _unit_s, _sent_at, _luck

    cpdef on_send(self, double now, long packets_left)

    @cython.locals(gap_s=double, cwnd=double)
    cpdef double next_at(self) except? -1
