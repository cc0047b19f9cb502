cimport cython

cimport mrclab.hosts.metaroce.packets as packets
from mrclab.hosts.metaroce.ports cimport Ports
from mrclab.hosts.metaroce.requester cimport Requester
from mrclab.hosts.metaroce.responder cimport Responder
from mrclab.hosts.nic cimport Nic
from mrclab.hosts.transport cimport QueuePair, Transport


cdef class MetaRoceQueuePair(QueuePair):
    cdef public Responder responder
    cdef public Requester requester
    cdef public object transport, peer_address, framer, tuning


cdef class MetaRoce(Transport):
    cdef public Ports ports
    cdef public dict qps
    cdef public object settings, senders, _udp_port, _framers, _tunings

    @cython.locals(qp=MetaRoceQueuePair)
    cpdef receive(self, frame, plane, now)
