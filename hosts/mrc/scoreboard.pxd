cimport cython

from mrclab.hosts cimport wire
from mrclab.hosts.ev cimport Ev
from mrclab.hosts.verbs cimport Write


cdef class Sent:
    cdef public object psn, first_copy
    cdef public Write write
    cdef public Ev ev
    cdef public long offset, length, size, resends
    cdef public double sent_at, load, lag_s
    cdef public bint written_off, found_lost, brings_sack

    cpdef bint is_latest_copy(self, long ev, bint resent) except -1


cdef class Scoreboard:
    cdef public object timing, _bitmap
    cdef public long next_psn
    cdef public wire.PsnWindow acked
    cdef public dict flying, to_resend
    cdef public double delivered_sent_at, _delivered_due_at
    cdef public bint _complete

    cpdef list acknowledge(self, wire.SackHeader sack)
    cpdef note_newest(self, wire.SackHeader sack)
    cpdef Sent next_to_resend(self)
    cpdef take_resend(self, Sent packet, Ev ev)
    cpdef launch(self, Sent packet)

    @cython.locals(packet=Sent)
    cpdef Sent _land(self, psn)

    cpdef delivered(self, Ev ev, double sent_at)
    cpdef double lag_s(self, Ev ev, double sent_at) except? -1
    cpdef write_off(self, Sent packet)

    @cython.locals(packet=Sent, too_young=double)
    cpdef list overtaken(self)
