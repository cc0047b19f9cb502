cimport cython

cimport mrclab.hosts.metaroce.packets as packets
from mrclab.hosts.metaroce.sequence cimport Sent
from mrclab.hosts.transport cimport QueuePair
from mrclab.hosts.verbs cimport SendQueue, Write


cdef class Messages:
    cdef public QueuePair qp
    cdef public object returned, _ends
    cdef public SendQueue queue
    cdef public long max_bytes, last_msn, delivered_msn

    cpdef bint ready(self) except -1

    @cython.locals(write=Write, offset=long, length=long)
    cpdef Sent cut(self, double now)

    @cython.locals(offset=long, length=long, start=long, size=long, pad=long, opcode=long)
    cpdef tuple encode(self, Sent sent, flow_id, long fsn, long una, long flags, rate_hint)
