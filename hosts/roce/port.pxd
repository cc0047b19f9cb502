from mrclab.hosts.nic cimport Nic


cdef class Port:
    cdef public Nic nic
    cdef public long plane
    cdef public object unreachable, _turns
    cdef public set _awake
    cdef public double paused_since, paused_until

    cpdef wake(self, send)
    cpdef send_one(self, double now)
