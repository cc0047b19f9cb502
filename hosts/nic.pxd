cimport cython

from mrclab.hosts.memory cimport Memory

cdef double inf

@cython.locals(at=double)
cdef bint _any_by(list times_s, double limit_s) except -1

@cython.locals(at=double, first=double)
cdef double _first_after(list times_s, double limit_s) except? -1


cdef class Nic:
    cdef dict __dict__
    cdef public double deadline, lead_s, base_rtt_s, scheduler_s, jitter_s, _frame_s, _send_at
    cdef public list outbox, events, free_at, _byte_s, _timers, _sends_until
    cdef public object fabric, name, address, rng, counters, _senders, _order
    cdef public Memory memory
    cdef public set _awake

    cpdef call_at(self, when_s, function)
    cpdef bint is_up(self, long plane) except -1

    @cython.locals(start=double, byte_s=double)
    cpdef double send(self, long plane, frame, double now, priority=*) except? -1

    cpdef wake(self, sender)
    cpdef offer_again(self, sender)
    cpdef run(self, double now)

    @cython.locals(refusals=long)
    cpdef _share_ports(self, double now)
