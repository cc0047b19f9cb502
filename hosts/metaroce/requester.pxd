cimport cython

cimport mrclab.hosts.metaroce.packets as packets
from mrclab.hosts.metaroce.messages cimport Messages
from mrclab.hosts.metaroce.packets cimport Framer, unwrap
from mrclab.hosts.metaroce.ports cimport Lane, Planes, Ports
from mrclab.hosts.metaroce.sequence cimport MetaRoceFlow, Sent
from mrclab.hosts.metaroce.settings cimport Tuning
from mrclab.hosts.metaroce.window cimport Window
from mrclab.hosts.nic cimport Nic
from mrclab.hosts.transport cimport QueuePair


cdef class Requester:
    cdef public QueuePair qp
    cdef public Ports ports
    cdef public Planes planes
    cdef public Tuning tuning
    cdef public Nic nic
    cdef public Framer framer
    cdef public Messages messages
    cdef public Window window
    cdef public dict flows
    cdef public bint stopped, _starved
    cdef public double _busy_from, _heard_at
    cdef public long _turn

    @cython.locals(lane=Lane)
    cpdef _offer(self, MetaRoceFlow flow)

    cpdef bint _take_turn(self, Lane lane, double now) except -1

    @cython.locals(flow=MetaRoceFlow)
    cpdef MetaRoceFlow _next_flow(self, Lane lane)

    @cython.locals(flow=MetaRoceFlow, best=MetaRoceFlow)
    cpdef MetaRoceFlow _start_fast(self, plane)

    @cython.locals(rate_bps=double)
    cpdef _transmit(self, MetaRoceFlow flow, long fsn, Sent sent, long flags, double now)

    @cython.locals(flow=MetaRoceFlow, lane=Lane, stamp=long, rtt_s=double, marks=long, hinted_bps=double)
    cpdef on_ack(self, ack, vector, plane, double now)

    cpdef _on_timer(self, MetaRoceFlow flow, double now)
