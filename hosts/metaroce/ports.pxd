cimport cython

from mrclab.hosts.metaroce.settings cimport Tuning
from mrclab.hosts.nic cimport Nic

cdef double inf


cdef class Lane:
    cdef public object plane, send
    cdef public list flows
    cdef public bint queued
    cdef public double heard_at, shun_s, retry_at


cdef class Port:
    cdef public Nic nic
    cdef public long plane
    cdef public object _lanes

    cpdef offer(self, Lane lane)

    @cython.locals(free_at=double, lane=Lane)
    cpdef send_one(self, double now)


cdef class Ports:
    cdef public Nic nic
    cdef public dict by_plane
    cdef public object mask, rate_bps, _entropy


cdef class Planes:
    cdef public Ports ports
    cdef public dict lanes
    cdef public Tuning tuning
    cdef public object peer_mask, _all, _peer_lost_at, _base, _failover
