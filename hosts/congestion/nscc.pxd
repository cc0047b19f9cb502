cimport cython

from mrclab.hosts.congestion.base cimport Ack, CongestionController

cdef double DELAY_WEIGHT


cdef class Nscc(CongestionController):
    cdef public long mtu
    cdef public double base_rtt_s, max_wnd, target_s, alpha, fair_step, eta, fast_gain, near_zero_s
    cdef public double quick_adapt_delay_s, average_delay_s, increase, adjusted_at, decreased_at
    cdef public double received, calm_bytes, achieved, ignored, to_ignore
    cdef public bint fast_increase, trimmed
    cdef public object saved_cwnd, epoch_ends_at

    cpdef on_ack(self, Ack ack, double now)
    cpdef _increase(self, double size, double delay_s)
    cpdef _decrease(self, double now)
    cpdef bint _quick_adapt(self, bint marked, double delay_s, double inflight, double now) except -1
    cpdef on_trim(self, double size, last_hop, double inflight, ev, double now)
    cpdef _set(self, double cwnd)
