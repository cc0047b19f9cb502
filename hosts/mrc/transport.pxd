cimport cython

from mrclab.hosts cimport wire
from mrclab.hosts.mrc.peer cimport Peer
from mrclab.hosts.mrc.tuning.incast cimport IncastWatch
from mrclab.hosts.nic cimport Nic
from mrclab.hosts.transport cimport QueuePair, Transport


cdef class MrcQueuePair(QueuePair):
    cdef public Peer peer
    cdef public object responder, requester, transport  # the first two may be of a user's own class


cdef class Mrc(Transport):
    cdef public dict qps, peers
    cdef public IncastWatch incast
    cdef public wire.Parser _parser
    cdef public long _udp_port
    cdef public object _dscps, settings, policy_class, cc_class, _denied

    @cython.locals(packet=wire.Packet, opcode=long, qpn=object, qp=MrcQueuePair)
    cpdef receive(self, frame, plane, now)
