cimport cython

from mrclab.hosts cimport wire
from mrclab.hosts.congestion.base cimport Ack
from mrclab.hosts.ev cimport Ev
from mrclab.hosts.mrc.losses cimport LossFinder
from mrclab.hosts.mrc.peer cimport Peer
from mrclab.hosts.mrc.scoreboard cimport Scoreboard, Sent
from mrclab.hosts.mrc.tuning.pacing cimport Pacer
from mrclab.hosts.mrc.tuning.roundtrip cimport RoundTrip
from mrclab.hosts.mrc.tuning.stopwatch cimport Stopwatch
from mrclab.hosts.mrc.tuning.throttle cimport Throttle
from mrclab.hosts.mrc.watchdog cimport Watchdog
from mrclab.hosts.nic cimport Nic
from mrclab.hosts.transport cimport QueuePair
from mrclab.hosts.verbs cimport write_opcode

cdef double inf
cdef long FEW_PACKETS


cdef class Requester:
    cdef public object paths  # lab 6's is a copy of PathSet, and no subclass
    cdef public QueuePair qp
    cdef public object settings, timing, policy, cc, blame
    cdef public Throttle throttle
    cdef public Nic nic
    cdef public Peer peer
    cdef public Scoreboard board
    cdef public RoundTrip round_trip
    cdef public Pacer pacer
    cdef public Stopwatch stopwatch
    cdef public LossFinder losses
    cdef public Watchdog watchdog
    cdef public long inflight, _psn_window, _sack_bytes, _dscp, _resend_dscp, _rcvd_bytes, _unreported
    cdef public double _unreported_since, _paced_until
    cdef public bint stopped, _may_hold, _wants_feedback

    cpdef send_one(self, double now)
    cpdef bint has_packet(self) except -1

    @cython.locals(cwnd=double)
    cpdef bint may_send(self) except -1

    cpdef bint _is_paced(self, double now) except -1
    cpdef Ev _choose_path(self, Ev avoid, double now)

    @cython.locals(offset=object, length=object)
    cpdef Sent _cut_packet(self, Ev ev, double now)

    @cython.locals(offset=long, length=long)
    cpdef _transmit(self, Sent sent, double now)

    cpdef bint _wants_sack(self, Ev ev, double now) except -1
    cpdef bint _will_bring_sack(self, bint asks_for_one, double now) except -1
    cpdef _after_sending(self, Sent sent, double now)

    @cython.locals(sack=wire.SackHeader)
    cpdef on_sack(self, packet, double now)

    @cython.locals(sent=Sent, timed=Sent)
    cpdef Sent _on_deliveries(self, list delivered, wire.SackHeader sack, double now)

    cpdef bint _measure_round_trip(self, Sent sent, wire.SackHeader sack, double now) except -1
    cpdef _credit_path(self, Sent sent, wire.SackHeader its_sack, double now)
    cpdef _obey_mark(self, wire.SackHeader sack, double now)

    @cython.locals(new_bytes=long, ack=Ack)
    cpdef _update_window(self, wire.SackHeader sack, Sent timed, double now)

    @cython.locals(nack=wire.NackHeader, sent=Sent)
    cpdef on_nack(self, packet, double now)

    cpdef _on_trim(self, Sent sent, bint last_hop, double now)
    cpdef write_off(self, Sent sent, double now=*)
