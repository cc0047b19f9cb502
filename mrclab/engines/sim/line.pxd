cimport cython

from mrclab.engines.sim.agenda cimport Agenda


cdef class Line:
    cdef public Agenda agenda
    cdef public object arrive, deliver, frame, high, low, peer_port, wire
    cdef public tuple filters
    cdef public double buffer, byte_s, delay_s, drained_at, free_at, high_drained_at
    cdef public long long accepted_bytes, overflow_bytes, overflows

    @cython.locals(byte_s=double, size=Py_ssize_t, takes_s=double, drained_at=double, leaves_at=double)
    cpdef send(self, frame, int priority, double now)

    @cython.locals(free_at=double, joined_at=double)
    cpdef _arrive(self, now)
