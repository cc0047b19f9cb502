cdef class IncastWatch:
    cdef public double _rtt_s, _busy_packets_per_s, _stepped_at, _share
    cdef public long _least_planes
    cdef public set _trimmed_planes, _leaders
    cdef public object _arrivals

    cpdef on_packet(self, qpn)
    cpdef on_last_hop_trim(self, plane)
    cpdef double share(self, double now, qpn=*) except? -1
