cimport cython

from mrclab.hosts cimport wire

cdef long MAX_IMMEDIATES


cdef class Write:
    cdef public object source, address, immediate, id
    cdef public long offset, size, key, msn, rqmsn


cdef class SendQueue:
    cdef public long mtu, _cut, _msn, _rqmsn, _immediates
    cdef public object unsent, unfinished

    cpdef bint ready(self) except -1

    @cython.locals(write=Write, offset=long, length=long)
    cpdef tuple cut(self)


cpdef long write_opcode(Write write, long offset, long length) except -1
