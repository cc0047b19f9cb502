cdef class Tuning:
    cdef public object settings, epsilon
    cdef public bint gives_hints
    cdef public long planes, packet_bits, flow_window, flows, steady_timeouts, last_timeouts
    cdef public double rtt_s, gamma, rate_bps, omega_s, min_rto_s, debounce_s, tick_s, rate_unit_bps
