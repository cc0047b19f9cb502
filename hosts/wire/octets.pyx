"""`octets.py`, with no slices or tuples on the way. That file says what each function does."""

import struct

from zlib_ng import zlib_ng

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.list cimport PyList_GET_ITEM
from cpython.ref cimport PyObject
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy, memset
from posix.dlfcn cimport RTLD_LAZY, dlopen, dlsym

ctypedef uint32_t (*Crc32)(uint32_t, const unsigned char *, size_t) noexcept nogil

# The C function behind zlib_ng.crc32. A build of that package may hide it, and then this is NULL.
cdef void *_library = dlopen(zlib_ng.__file__.encode(errors="surrogateescape"), RTLD_LAZY)
cdef Crc32 _zng_crc32 = <Crc32>dlsym(_library, "zng_crc32_z") if _library else NULL

cdef extern from "Python.h":
    Py_ssize_t Py_REFCNT(PyObject *)
    Py_ssize_t Py_SIZE(PyObject *)
    ctypedef struct PyBytesObject:
        Py_hash_t ob_shash

cdef enum:
    _SPARES = 8
    _MOST_IDLE = 1024
    _LEAST_SPARE_BYTES = 512  # Python's own allocator is quick for less

# The latest payloads and arriving frames. Once nothing else holds one, it is filled again: it is still in the CPU's
# cache, where what malloc gives is not.
cdef list _spares = [b""] * _SPARES
cdef unsigned int _next_spare = 0
cdef list _idle = []  # older ones that nothing holds, since malloc is slow in a large heap


cdef inline bint _is_free(PyObject *spare) noexcept:
    return Py_REFCNT(spare) == 1 and (<PyBytesObject *>spare).ob_shash == -1


cdef inline int _keep(bytes data) except -1:
    global _next_spare
    if len(data) >= _LEAST_SPARE_BYTES:
        _next_spare = (_next_spare + 1) % _SPARES
        oldest = PyList_GET_ITEM(_spares, _next_spare)
        if _is_free(oldest) and Py_SIZE(oldest) >= _LEAST_SPARE_BYTES and len(_idle) < _MOST_IDLE:
            _idle.append(<object>oldest)
        _spares[_next_spare] = data
    return 0


@cython.overflowcheck(False)
cdef bytes _blank(Py_ssize_t size):
    """Bytes for the caller to fill."""
    global _next_spare
    cdef unsigned int age, place
    cdef PyObject *spare
    for age in range(_SPARES if size >= _LEAST_SPARE_BYTES else 0):
        place = (_next_spare + _SPARES - age) % _SPARES
        spare = PyList_GET_ITEM(_spares, place)
        if Py_SIZE(spare) == size and _is_free(spare):
            blank = <bytes>spare
            _spares[place] = _spares[_next_spare]
            _spares[_next_spare] = b""
            _next_spare = (_next_spare + _SPARES - 1) % _SPARES
            return blank
    while _idle and size >= _LEAST_SPARE_BYTES:
        blank = <bytes>_idle.pop()
        if len(blank) == size:
            return blank
    return PyBytes_FromStringAndSize(NULL, size)


cdef inline const unsigned char *_field(bytes data, Py_ssize_t at, Py_ssize_t size) except NULL:
    if at < 0:
        at += len(data)
    if not 0 <= at <= len(data) - size:
        raise struct.error("the field is outside the data")
    return <const unsigned char *>data + at


@cython.overflowcheck(False)
cdef inline uint32_t _word_at(const unsigned char *field) noexcept:
    return (<uint32_t>field[0] << 24) | (field[1] << 16) | (field[2] << 8) | field[3]


cdef inline int _put_word(unsigned char *field, long word) except -1:
    if word >> 32:
        raise struct.error("a word must fit in 32 bits")
    field[0], field[1], field[2], field[3] = word >> 24, word >> 16, word >> 8, word
    return 0


cpdef long u16(bytes data, Py_ssize_t at) except -1:
    cdef const unsigned char *field = _field(data, at, 2)
    return (field[0] << 8) | field[1]


cpdef long u32(bytes data, Py_ssize_t at) except -1:
    return _word_at(_field(data, at, 4))


cpdef u64(bytes data, Py_ssize_t at):
    cdef const unsigned char *field = _field(data, at, 8)
    return (<uint64_t>_word_at(field) << 32) | _word_at(field + 4)


cpdef bytes part(bytes data, Py_ssize_t start, Py_ssize_t end):
    if not 0 <= start <= end <= len(data):
        return data[start:end]
    cdef bytes copy = _blank(end - start)
    memcpy(<char *>copy, <const char *>data + start, end - start)
    _keep(copy)
    return copy


cpdef bytes two_words(long first, long second):
    cdef unsigned char[8] packed
    _put_word(packed, first)
    _put_word(&packed[4], second)
    return packed[:8]


cpdef bytes five_words(long first, long second, long third, long fourth, long fifth):
    cdef unsigned char[20] packed
    _put_word(packed, first)
    _put_word(&packed[4], second)
    _put_word(&packed[8], third)
    _put_word(&packed[12], fourth)
    _put_word(&packed[16], fifth)
    return packed[:20]


cdef long _crc32(const unsigned char *data, Py_ssize_t size, long before) except -1:
    if _zng_crc32:
        return _zng_crc32(before, data, size)
    return zlib_ng.crc32(data[:size], before)


@cython.overflowcheck(False)
cdef long _crc(bytes data, Py_ssize_t start, Py_ssize_t end, bytes ones, long before) except -1:
    cdef uint64_t[8] block, mask
    cdef const unsigned char *source = data
    cdef Py_ssize_t index, size, done = 0
    if not 0 <= start <= end <= len(data) or len(ones) > end - start:
        raise ValueError("the CRC's range is outside the data")
    while done < len(ones):
        # zlib-ng is slow on fewer than 64 bytes, so what follows the mask fills the block.
        size = min(end - start, 64)
        memcpy(block, source + start, size)
        memset(mask, 0, 64)
        memcpy(mask, <const char *>ones + done, min(len(ones) - done, 64))
        for index in range(8):
            block[index] |= mask[index]
        before = _crc32(<unsigned char *>block, size, before)
        done += size
        start += size
    return _crc32(source + start, end - start, before)


cpdef long crc(bytes data, Py_ssize_t start, Py_ssize_t end, bytes ones, long before) except -1:
    _keep(data)
    return _crc(data, start, end, ones, before)


cpdef bytes join_with_crc(tuple parts, Py_ssize_t start, bytes ones, long before):
    cdef Py_ssize_t size = 0
    for each in parts:
        if type(each) is not bytes:
            return join_with_crc((b"".join(parts),), start, ones, before)
        size += len(<bytes>each)
    cdef bytes joined = _blank(size + 4)
    cdef unsigned char *place = joined
    for each in parts:
        memcpy(place, <const char *><bytes>each, len(<bytes>each))
        place += len(<bytes>each)
    cdef long check = _crc(joined, start, size, ones, before)
    place[0], place[1], place[2], place[3] = check, check >> 8, check >> 16, check >> 24
    return joined
