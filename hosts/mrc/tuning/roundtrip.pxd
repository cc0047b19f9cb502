cdef double inf


cdef class RoundTrip:
    cdef public object _timing
    cdef public double smoothed_s, _jitter_s, _sampled_at

    cpdef sample(self, double rtt_s, double now)
