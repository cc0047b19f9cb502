cimport cython
from cpython.ref cimport PyObject


cdef extern from "mrclab/switch/generator/c/pipeline.h":
    ctypedef unsigned long long u64
    ctypedef struct u128:  # a number, which Cython must not touch
        pass
    ctypedef struct Array:
        u128 *cells
        size_t count
    ctypedef struct Memo:
        u128 *slots
        const u64 *changes
        PyObject *lookup
    ctypedef struct Machine:
        Array **counters
        Array **registers
        Memo *memos
        PyObject *snippets
    ctypedef void (*Receive)(Run *, u64, u128) noexcept
    ctypedef void (*Leave)(Run *, const u128 *, u128, u64, u64) noexcept
    ctypedef struct Run:
        int failed, outcome
        u64 port, priority, size
        PyObject *frame
        PyObject *kept
        PyObject *result
        Leave leave
        u128 *saved
    enum: DROPPED, SENT, HELD, HANDED_OVER

    void start_run(Run *run, Machine *machine, PyObject *frame, bint may_edit)
    void end_run(Run *run)
    u128 widened "(u128)"(u64 value)
    bint is_set "!!"(u128 value)
    u128 low_bits(Run *run, PyObject *number)
    PyObject *object_of_u128(Run *run, u128 value)
    u128 cell(const Array *array, u64 index)
    void set_cell(Run *run, Array *array, u64 index, u128 value)


@cython.final
cdef class Receiver:
    cdef Machine machine
    cdef Receive receive
    cdef Py_ssize_t _tables
    cdef tuple _borrowed  # all that `machine` points into

    cdef outcomes(self, Run *run)
    cdef unfinished(self, Run *run)
