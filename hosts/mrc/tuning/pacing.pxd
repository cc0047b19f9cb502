cimport cython

from mrclab.hosts.mrc.tuning.roundtrip cimport RoundTrip

cdef long FEW_PACKETS, FLOOD_GAPS, MOST_FLOOD_LEVEL
cdef double FIRST_TRIM, LATER_TRIM


cdef class Pacer:
    cdef public object _cc, _rng
    cdef public RoundTrip _round_trip
    cdef public bint _backs_off, _clear
    cdef public long _packet_bytes, _packets_left
    cdef public double level, _unit_s, _sent_at, _luck

    cpdef on_send(self, double now, long packets_left)
    cpdef on_trim(self, bint again, double header_wait_s, long packets_flying)
    cpdef _rise_to(self, double level)
    cpdef on_delivery(self, long packets, bint prompt)

    @cython.locals(gap_s=double, cwnd=double)
    cpdef double next_at(self) except? -1
