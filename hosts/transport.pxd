from mrclab.hosts.nic cimport Nic
from mrclab.hosts.verbs cimport SendQueue


cdef class QueuePair:
    cdef dict __dict__
    cdef public Nic nic
    cdef public SendQueue send_queue
    cdef public object stats, error, remote, on_all_sent
    cdef public bint sampling, is_disconnected
    cdef public object local, flow, inbound_flow, receives, syndrome, on_completion, _sampled_bytes, _sampled_packets

    cpdef next_packet(self, double now)
    cpdef count_sent(self, double now)
    cpdef count_placed(self, length, long plane, now)


cdef class Transport:
    cdef dict __dict__
    cdef public Nic nic
    cdef public object spec
