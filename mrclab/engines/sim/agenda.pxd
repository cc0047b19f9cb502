cimport cython


cdef struct Entry:
    double when_s
    unsigned long long order
    Py_ssize_t slot


@cython.final
cdef class Agenda:
    cdef public double now
    cdef public bint paused
    cdef Entry *_heap  # the entries past `_size` keep the slots that are free
    cdef list _happenings  # by slot
    cdef Py_ssize_t _size
    cdef unsigned long long _entered

    cpdef add(self, double when_s, happening)
    cdef _grow(self)
    cdef _pop(self)
