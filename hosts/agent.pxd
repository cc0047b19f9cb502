from mrclab.hosts.nic cimport Nic


cdef class Agent:
    cdef public Nic nic
    cdef public object transport, _sorter, local, now
    cdef public list transports, interceptors, services
    cdef public dict program_transports, _owners, qps, ranks, ends
    cdef public long _next_qpn

    cpdef receive(self, frame, plane, now)
    cpdef list poll(self, double now)
    cpdef list take_events(self)
