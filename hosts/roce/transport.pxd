cimport cython

cimport mrclab.hosts.roce.packets as packets
from mrclab.hosts cimport wire
from mrclab.hosts.nic cimport Nic
from mrclab.hosts.transport cimport Transport


cdef class Roce(Transport):
    cdef public wire.Parser _parser
    cdef public dict connections, _timers
    cdef public object settings, limits, ports, _next_ports

    @cython.locals(index=long)
    cpdef receive(self, frame, plane, now)
