from mrclab.hosts.wire.octets cimport crc, join_with_crc

cdef long _START, _RESIDUE
cdef bytes _ONES

cpdef bytes seal(tuple parts, Py_ssize_t inner)
cpdef bint is_right(bytes frame, Py_ssize_t inner, Py_ssize_t end) except -1
