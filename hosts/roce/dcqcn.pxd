cdef class Dcqcn:
    cdef public object constants
    cdef public double line_bps, rate_bps, target_bps, alpha, timer_at, _alpha_at
    cdef public long _bytes, _timer_steps, _byte_steps

    cpdef on_sent(self, long size)
    cpdef advance(self, double now)
