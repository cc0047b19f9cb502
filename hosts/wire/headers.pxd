cimport cython

cimport mrclab.hosts.wire.codes as codes
from mrclab.hosts.wire.frames cimport Packet
from mrclab.hosts.wire.octets cimport five_words, part, u32, u64
from mrclab.hosts.wire.psn cimport unwrap

cdef long NOMINAL_OVERHEAD, RCVD_BYTES_UNIT, _METH_BYTES, _RETH_BYTES
cdef tuple _MARKS

cpdef long nominal_bytes(long header_bytes, long payload_bytes) except? -1
cpdef timestamp_of(Packet request)

@cython.locals(start=long)
cpdef long payload_start(Packet write) except? -1

@cython.locals(meth=long, high=cython.ulong)
cpdef bytes pack_write(long msn, long rqmsn, unsigned long address, long key, long message_bytes, immediate)


@cython.freelist(4)
@cython.no_gc
cdef class WriteHeader:
    cdef public bytes payload
    cdef public bint ends_message, is_whole_message
    cdef public object immediate, address, key
    cdef public long message_bytes

    @cython.locals(frame=bytes, opcode=long, start=long, reth=long)
    cpdef _read(self, Packet packet)


@cython.no_gc
cdef class SackHeader:
    cdef public long cack, bitmap_start, ooo_count, ev, _rcvd_units
    cdef public object bitmap, probe_id, trigger, mark, timestamp, rcv_cwnd_pen
    cdef public bint is_probe_reply, resent, restore_cwnd

    @cython.locals(flags=long, offset=long, entropy=long, bitmap_offset=long, ooo_count=long, cc_state=long)
    cpdef _read(self, Packet packet, long near)

    cpdef long rcvd_bytes(self, long near) except? -1


@cython.no_gc
cdef class NackHeader:
    cdef public long reason, psn, ev
    cdef public object timestamp
    cdef public bint resent
