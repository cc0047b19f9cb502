cimport cython

from mrclab.hosts.nic cimport Nic

cdef long ANSWERS_PER_CHECK, ANSWERS_PER_CHECK_IN_DOUBT


cdef class ReturnPath:
    cdef public object plane, ev, probe_id
    cdef public bint healthy


cdef class ReturnPaths:
    cdef public object _peer, _paths
    cdef public Nic _nic
    cdef public long _per_plane, _answers, _probe_id
    cdef public double _checked_at

    @cython.locals(each=ReturnPath)
    cpdef list choose(self, came_by, bint twice, double now)

    @cython.locals(back=ReturnPath)
    cpdef ReturnPath next(self, double now)

    cpdef bint _is_open(self, ReturnPath back) except -1

    @cython.locals(back=ReturnPath)
    cpdef bint _is_check_due(self, double now) except -1
