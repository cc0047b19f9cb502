cimport cython
from cpython.ref cimport PyObject


cdef extern from *:
    void prefetch "__builtin_prefetch"(const void *address)
    # The time, the order of entry and the slot, from the highest bits down.
    ctypedef unsigned long long Entry "unsigned __int128"

cdef enum:
    BATCH = 16


cdef class Regular:
    cdef Py_ssize_t slot
    cdef void warm(self) noexcept
    cdef happen(self, double now)


@cython.final
cdef class Agenda:
    cdef public double now
    cdef public bint paused
    cdef Entry *_heap
    cdef Py_ssize_t _size, _room
    cdef Entry _batch[BATCH]  # taken from the heap, in order
    cdef int _next, _batched
    cdef list _regulars, _happenings, _free_slots  # odd slots are the regulars'
    cdef unsigned long long _entered

    cpdef add(self, double when_s, happening)
    cdef enrol(self, Regular regular)
    cdef int enter(self, double when_s, Py_ssize_t slot) except -1
    cdef Entry _pop(self) noexcept
    cdef Entry _first(self) noexcept
