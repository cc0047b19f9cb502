cimport cython


@cython.no_gc
cdef class Ack:
    cdef public long bytes, inflight, penalty
    cdef public bint marked, restore
    cdef public object delay_s, ev, echo


# `pace_bps` is not here, since a subclass may set it for the whole class.
cdef class CongestionController:
    cdef public double cwnd, bdp
    cdef public object context
