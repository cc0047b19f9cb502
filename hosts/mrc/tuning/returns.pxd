from mrclab.hosts.nic cimport Nic


cdef class ReturnPaths:
    cdef public object _peer, _paths
    cdef public Nic _nic
    cdef public long _per_plane, _answers, _probe_id
    cdef public double _checked_at

    cpdef list choose(self, came_by, bint twice, double now)
    cpdef next(self, double now)
    cpdef bint _is_open(self, back) except -1
