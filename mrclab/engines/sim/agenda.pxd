cimport cython
from cpython.ref cimport PyObject


cdef extern from *:
    void prefetch "__builtin_prefetch"(const void *address)


cdef class Regular:
    cdef happen(self, double now)


cdef struct Entry:
    double when_s
    unsigned long long order
    PyObject *regular  # or NULL, if it is the happening in `slot`
    Py_ssize_t slot


@cython.final
cdef class Agenda:
    cdef public double now
    cdef public bint paused
    cdef Entry *_heap  # the entries past `_size` keep the slots that are free
    cdef list _happenings  # by slot
    cdef list regulars
    cdef Py_ssize_t _size
    cdef unsigned long long _entered

    cpdef add(self, double when_s, happening)
    cdef Py_ssize_t enter(self, double when_s, PyObject *regular) except -1
    cdef _grow(self)
    cdef Entry _pop(self) noexcept
