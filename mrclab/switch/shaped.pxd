cdef class Outlet:
    cdef public double byte_s, buffer, drained_at
    cdef public long long sent, failed, overflows, overflow_bytes
    cdef object _send

    cpdef send(self, frame, Py_ssize_t priority, double now)


cdef class ShapedInterface(Outlet):
    cdef object _set_option, _class
    cdef tuple _classes

    cpdef send(self, frame, Py_ssize_t priority, double now)
