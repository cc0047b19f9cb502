cimport cython

cimport mrclab.hosts.metaroce.packets as packets
from mrclab.hosts.metaroce.packets cimport Framer, unwrap
from mrclab.hosts.metaroce.ports cimport Ports
from mrclab.hosts.metaroce.settings cimport Tuning
from mrclab.hosts.transport cimport QueuePair

cdef long MASK


cdef class Tracker:
    cdef public long next_fsn, marks
    cdef public object bits

    @cython.locals(ahead=object, skipped=object)
    cpdef accept(self, long fsn, long una)


cdef class Message:
    cdef public long size, packets, next_posn
    cdef public set ahead
    cdef public object immediate


cdef class Responder:
    cdef public QueuePair qp
    cdef public Ports ports
    cdef public Framer framer
    cdef public Tuning tuning
    cdef public long next_msn, _mtu
    cdef public double _refused_msn
    cdef public set senders
    cdef public dict _trackers, _messages
    cdef public tuple _refusal

    @cython.locals(tracker=Tracker, ahead=long)
    cpdef on_write(self, data, arrival, plane, now)

    @cython.locals(message=Message, posn=long, offset=long, msn=long)
    cpdef bint _place(self, data, payload, plane, now) except -1

    @cython.locals(marks=long, cumulative_fsn=long)
    cpdef _answer(self, data, Tracker tracker, entropy, plane, now)
    cpdef _send(self, ack, vector, entropy, plane, now)
