cdef double inf


cdef class RoundTrip:
    cdef public double _base_rtt_s, _queue_s, _reorder_s, _timeout_s
    cdef public double smoothed_s, _jitter_s, _sampled_at

    cpdef sample(self, double rtt_s, double now)
