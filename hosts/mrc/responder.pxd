cimport cython

from mrclab.hosts cimport wire
from mrclab.hosts.mrc.peer cimport Peer
from mrclab.hosts.mrc.tuning.incast cimport IncastWatch
from mrclab.hosts.nic cimport Nic
from mrclab.hosts.transport cimport QueuePair

cdef long BITMAP_BITS, MAX_IMMEDIATES, MAX_MESSAGE_BYTES, MIN_SACK_WEIGHT


cdef class Responder:
    cdef public QueuePair qp
    cdef public object _sack_again_at
    cdef public IncastWatch incast
    cdef public Nic nic
    cdef public Peer peer
    cdef public wire.PsnWindow arrived
    cdef public dict _ends
    cdef public long rcvd_bytes, msn, _mtu, _psn_window, _sack_threshold, _unreported_bytes, _lowest_unreported
    cdef public long _immediates, _nak, _control_dscp, _last_hop_dscp
    cdef public bint _penalises
    cdef public double _penalty_due

    @cython.locals(psn=long)
    cpdef on_write(self, wire.Packet packet, plane, now)

    @cython.locals(write=wire.WriteHeader)
    cpdef _place(self, wire.Packet packet, long psn, now)

    @cython.locals(length=long, size=long, mtu=long, expected=long)
    cpdef bint _has_right_length(self, wire.WriteHeader write) except -1

    cpdef _count(self, wire.Packet packet, long length, plane, bint in_order, now)
    cpdef _track(self, long psn)

    @cython.locals(ack_request=bint, gap_closed=bint, is_urgent=bint)
    cpdef _report(self, wire.Packet packet, long psn, bint in_order, now)

    cpdef _on_trimmed(self, wire.Packet packet, plane, now)
    cpdef _send_sack(self, wire.Packet packet, trigger, now, bint twice=*)
    cpdef _choose_bitmap(self)
    cpdef echo(self, wire.Packet packet)

    @cython.locals(route=wire.Route)
    cpdef _answer(self, wire.Packet packet, long opcode, long psn, header, now, bint twice=*, long udp_length=*)
