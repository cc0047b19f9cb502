cimport cython

cimport mrclab.hosts.roce.packets as packets
from mrclab.hosts cimport wire
from mrclab.hosts.nic cimport Nic
from mrclab.hosts.wire.octets cimport part

cdef long MAX_MESSAGE_BYTES


cdef class Responder:
    cdef public object qp, immediates, _address, _key
    cdef public Nic nic
    cdef public wire.Route _route
    cdef public long expected, msn, _mtu, _remote_qpn, _size, _left, _refusal
    cdef public bint _gap_reported
    cdef public double _next_cnp_at

    cpdef on_request(self, wire.Packet packet, plane, now)

    @cython.locals(start=long, length=long, left=long, is_first=bint, is_last=bint, has_immediate=bint)
    cpdef bint _execute(self, wire.Packet packet, plane, now) except -1

    cpdef _acknowledge(self, long syndrome, wire.Packet packet, plane, now)
    cpdef _answer(self, long opcode, long becn, long psn, header, wire.Packet request, plane, now)
