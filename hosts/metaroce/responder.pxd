from mrclab.hosts.metaroce.packets cimport Framer, unwrap


cdef class Responder:
    cdef public object qp, ports, tuning, next_msn, _mtu, _refused_msn
    cdef public Framer framer
    cdef public set senders
    cdef public dict _trackers, _messages
    cdef public tuple _refusal

    cpdef on_write(self, data, arrival, plane, now)
    cpdef bint _place(self, data, payload, plane, now) except -1
    cpdef _answer(self, data, tracker, entropy, plane, now)
    cpdef _send(self, ack, vector, entropy, plane, now)
