cdef class PathPolicy:
    cdef public object context
