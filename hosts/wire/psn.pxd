cimport cython

cdef long PSN_MASK

cpdef long psn_distance(long psn, long origin) except? -1
cpdef long wrap(long psn) except -1
cpdef long unwrap(long psn, long near) except? -1


# `bits` outgrows a C integer, so whatever 1 is shifted by must stay a Python one.
cdef class PsnWindow:
    cdef public long cack
    cdef public object bits

    cpdef bint _has(self, long psn) except -1

    @cython.locals(bit=object)
    cpdef add(self, long psn)

    cpdef advance(self, long steps=*)

    @cython.locals(known=object)
    cpdef bitmap(self, long start)

    @cython.locals(first=object, steps=object, psn=long, digits=str)
    cpdef list merge(self, cack, start, bitmap, trigger, end)
