cimport cython

from mrclab.engines.sim.agenda cimport Agenda
from mrclab.engines.sim.line cimport Line
from mrclab.hosts.agent cimport Agent
from mrclab.hosts.nic cimport Nic

cdef double inf


cdef class SimHost:
    cdef public Agent agent
    cdef public Nic nic
    cdef public Agenda _agenda
    cdef public dict lines, captures
    cdef public object latency, _on_event, _hosts, _local
    cdef public double _wake_at

    @cython.locals(free_at=double)
    cpdef receive(self, frame, plane, now)

    cpdef _wake(self, double now)

    @cython.locals(line=Line)
    cpdef poll(self, double now)
