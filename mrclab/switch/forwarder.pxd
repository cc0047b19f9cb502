cimport cython

from mrclab.switch.port cimport Ports

cdef Py_ssize_t _STATUS_BYTE


@cython.final
cdef class Station:
    cdef readonly object name, outlets, switch
    cdef readonly Ports ports


@cython.final
cdef class Forwarder:
    cdef readonly dict arrivals
    cdef readonly long long received, too_long
    cdef object _on_failure, _timer_order
    cdef list _timers
    cdef Py_ssize_t _slot

    cpdef run_timers(self, now)

    @cython.locals(
        slot=Py_ssize_t,
        slot_size=Py_ssize_t,
        size=Py_ssize_t,
        length=Py_ssize_t,
        kept=Py_ssize_t,
        offset=Py_ssize_t,
        is_whole=bint,
        arrival=tuple,
    )
    cpdef forward(self, ring)

    @cython.locals(ports=Ports)
    cpdef pass_through(self, Station station, port, frame)
