cimport cython
from cpython.ref cimport PyObject

from mrclab.engines.sim.agenda cimport Agenda, Regular


cdef class Node:
    cdef take(self, PyObject *frame, int in_port, double now)


cdef struct Waiting:
    PyObject *frame
    Py_ssize_t size
    double joined_at


cdef struct Queue:
    Waiting *ring
    unsigned int first, length, room  # its room is a power of two


@cython.final
cdef class Line(Regular):
    cdef PyObject *_frame
    cdef object _deliver
    cdef bint _is_to_a_node
    cdef public int peer_port
    cdef Queue _low, _high
    cdef public Agenda agenda
    cdef public tuple filters
    cdef public double byte_s, delay_s, free_at, drained_at, high_drained_at, buffer
    cdef public long long accepted_bytes, overflow_bytes, overflows
    cdef public object wire

    cpdef send(self, bytes frame, int priority, double now)
