cimport cython

cimport mrclab.hosts.roce.packets as packets
from mrclab.hosts cimport wire
from mrclab.hosts.nic cimport Nic
from mrclab.hosts.roce.dcqcn cimport Dcqcn
from mrclab.hosts.roce.port cimport Port
from mrclab.hosts.verbs cimport Write


cdef class Requester:
    cdef public object qp, limits, messages
    cdef public Nic nic
    cdef public Port home, port
    cdef public Dcqcn dcqcn
    cdef public wire.Route _route
    cdef public list _sent_at
    cdef public long unsent, packets, losses, _unacked, _next, _fresh, _end, _current, _window, _mtu
    cdef public long _dscp, _remote_qpn, entropy, _asked, _unasked, _paced_bits, _retries
    cdef public double _asked_at, _paced_from, _wake_at, _backoff, _progress_at, _timer_from
    cdef public bint _timing

    cpdef _wake(self, double now)

    @cython.locals(
        write=Write, psn=long, start=long, size=long, first_psn=long, last_psn=long, offset=long,
        opcode=long, length=long, flags=long,
    )
    cpdef bint _send(self, double now) except -1

    cpdef bint _is_due(self, double now) except -1

    @cython.locals(syndrome=long, expected=long)
    cpdef on_ack(self, wire.Packet packet, double now)

    cpdef _measure(self, long expected, bint is_ack, double now)
    cpdef _acknowledge(self, long expected, double now)
