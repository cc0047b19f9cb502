from mrclab.hosts.metaroce.sequence cimport MetaRoceFlow
from mrclab.hosts.metaroce.settings cimport Tuning


cdef class Window:
    cdef public Tuning tuning
    cdef public object _spare_flow
    cdef public long packets, limit, max_flows, _active
    cdef public double rtt_s, _credit
    cdef public bint fast_start
    cdef public MetaRoceFlow _newcomer

    cpdef set_limit(self, double rate_bps)
    cpdef grow(self, MetaRoceFlow flow)
    cpdef MetaRoceFlow on_ack(self, MetaRoceFlow flow, long acked, long marks, bint was_full, double rtt_s)
