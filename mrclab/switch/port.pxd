cimport cython


cdef class Ports:
    cdef public dict by_number
    cdef public object call_at, ticks_per_s
    cdef public double booted_at
    cdef public bint holds_all

    cpdef send(self, outcomes, now)


cdef class Port:
    cdef public object link
    cdef public tuple watchers
    cdef public long long held, held_bytes
    cdef public bint is_paused
    cdef Ports _switch
    cdef list _queues, _bytes
    cdef double _wake_at

    @cython.locals(queues=list)
    cpdef offer(self, packet, Py_ssize_t priority, now)

    cpdef wake_when_free(self, now)

    @cython.locals(priority=Py_ssize_t)
    cpdef _wake(self, now)

    @cython.locals(switch=Ports)
    cdef _leave(self, packet, priority, now, joined_depth, depth)
