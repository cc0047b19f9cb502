from mrclab.hosts.ev cimport Ev
from mrclab.hosts.nic cimport Nic


cdef class PathSet:
    cdef public object qp, settings, timing, policy, _planes
    cdef public Nic nic
    cdef public bint _policy_is_plugin
    cdef public list evs
    cdef public dict good, spares, skipped, bad, active, _plane_is_up
    cdef public long per_plane

    cpdef choose(self, now, Ev avoid=*)
    cpdef _put_in_service(self, Ev ev)
