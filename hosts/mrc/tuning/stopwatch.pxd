cimport cython

from mrclab.hosts.ev cimport Ev
from mrclab.hosts.mrc.scoreboard cimport Scoreboard, Sent
from mrclab.hosts.mrc.tuning.blame cimport Blame
from mrclab.hosts.mrc.tuning.roundtrip cimport RoundTrip
from mrclab.hosts.nic cimport Nic

cdef double LONG_QUEUE


cdef class Stopwatch:
    cdef public object _sender, _timing
    cdef public Blame _blame
    cdef public Nic _nic
    cdef public Scoreboard _board
    cdef public RoundTrip _round_trip
    cdef public double _frame_s

    @cython.locals(unloaded_s=double)
    cpdef double measure(self, Ev ev, double sent_at, double now, bint is_probe=*) except? -1

    @cython.locals(unloaded_s=double)
    cpdef double delay_s(self, Sent sent, double now) except? -1

    cpdef note_congested(self, Ev ev, double now)
    cpdef double measure_trim(self, Sent sent, double now) except? -1
    cpdef _note_alive(self, Ev ev)
