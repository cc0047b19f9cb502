cimport cython

from mrclab.hosts cimport wire
from mrclab.hosts.mrc.tuning.returns cimport ReturnPaths
from mrclab.hosts.nic cimport Nic


cdef class Peer:
    cdef dict __dict__
    cdef public Nic nic
    cdef public bytes address
    cdef public object host, settings, dscps, paths, timing, planes_up, denied, _on_plane, _udp_port
    cdef public long sack_every, _status_id
    cdef public bint _is_source_routed, _status_answered
    cdef public list _routes
    cdef public ReturnPaths _returns

    cpdef wire.Route route(self, long ev)

    @cython.locals(ev=long)
    cpdef _came_by(self, wire.Packet request)

    cpdef return_routes(self, wire.Packet request, bint twice, double now)
