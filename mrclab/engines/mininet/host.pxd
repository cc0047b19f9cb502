cimport cython


@cython.final
cdef class Host:
    cdef public object agent
    cdef public bint started
    cdef object _channel, _boot, _name, _health, _link_news, _doorway, _arrivals
    cdef dict _ports, _planes, _planes_by_index
    cdef set _dark
    cdef double _epoch_s, _tolerance_s, _idle_gap_s, _polled_s, _traffic_s

    cpdef double _now(self) except? -1

    @cython.locals(due_s=double, now=double, received_bytes=Py_ssize_t, sent_bytes=Py_ssize_t)
    cdef _step(self, list ready)
