cimport cython

cdef double inf


@cython.no_gc
cdef class Ev:
    cdef public long number, plane, packets, losses, flying, misses
    cdef public double delivered_sent_at, detour_s, window, lag_s
    cdef public bint spare, suspect, port_down, probe_unanswered
    cdef public object path, state, recent_losses
    cdef public long probes_needed, good_probes, packets_when_restored
    cdef public double excused_at, restored_at
