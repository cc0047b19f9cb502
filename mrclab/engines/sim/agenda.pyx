# cython: overflowcheck=False, cdivision=True, nonecheck=False
"""agenda.py with a heap in C. Things happen in the same order.

A large fabric is far larger than the CPU's cache. So entries leave the heap in batches, and what each will
touch is fetched while the ones before it happen.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.list cimport PyList_GET_ITEM
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from libc.string cimport memcpy, memset

from collections.abc import Callable

Happening = Callable[[float], None]

ctypedef unsigned long long u64

cdef enum:
    BRANCHES = 4
    SLOT_BITS = 26

cdef Entry NEVER = ~<Entry>0  # it fills the heap's unused room, so that every parent has four children
cdef u64 SIGN = <u64>1 << 63


cdef inline u64 _rank(double when_s) noexcept:
    """A whole number that sorts as the time does."""
    cdef u64 bits
    when_s += 0.0  # -0.0 is 0.0
    memcpy(&bits, &when_s, 8)
    return ~bits if bits & SIGN else bits | SIGN


cdef inline double _time_of(Entry entry) noexcept:
    cdef u64 bits = <u64>(entry >> 64)
    cdef double when_s
    bits = bits ^ SIGN if bits & SIGN else ~bits
    memcpy(&when_s, &bits, 8)
    return when_s


cdef inline Py_ssize_t _slot_of(Entry entry) noexcept:
    return <u64>entry & ((1 << SLOT_BITS) - 1)


cdef class Regular:
    """What is on the agenda again and again. It must be enrolled, which gives it a slot."""

    cdef void warm(self) noexcept:
        """It is about to happen."""

    cdef happen(self, double now):
        raise NotImplementedError


@cython.final
cdef class Agenda:
    def __cinit__(self):
        self._regulars, self._happenings, self._free_slots = [], [], []

    def __dealloc__(self):
        PyMem_Free(self._heap)

    cpdef add(self, double when_s, happening):
        cdef Py_ssize_t index = self._free_slots.pop() if self._free_slots else len(self._happenings)
        if index == len(self._happenings):
            self._happenings.append(None)
        self.enter(when_s, 2 * index)
        self._happenings[index] = happening

    cdef enrol(self, Regular regular):
        regular.slot = 2 * len(self._regulars) + 1
        self._regulars.append(regular)

    cdef int enter(self, double when_s, Py_ssize_t slot) except -1:
        cdef Entry *heap = self._heap
        if slot >> SLOT_BITS or self._entered >> (64 - SLOT_BITS):
            raise MemoryError
        if self._size + BRANCHES >= self._room:
            heap = <Entry *>PyMem_Realloc(heap, (2 * self._size + 64) * sizeof(Entry))
            if heap == NULL:
                raise MemoryError
            self._heap, self._room = heap, 2 * self._size + 64
            memset(heap + self._size, 0xFF, (self._room - self._size) * sizeof(Entry))
        cdef Entry entry = (<Entry>_rank(when_s) << 64) | (self._entered << SLOT_BITS) | <u64>slot
        cdef Py_ssize_t at = self._size
        while at and entry < heap[(at - 1) // BRANCHES]:
            heap[at] = heap[(at - 1) // BRANCHES]
            at = (at - 1) // BRANCHES
        heap[at] = entry
        self._entered += 1
        self._size += 1
        return 0

    cdef Entry _pop(self) noexcept:
        """The gap sinks to the bottom with no branch that the CPU could guess wrong. The last entry rises from there."""
        self._size -= 1
        cdef Entry *heap = self._heap
        cdef Entry top = heap[0], last = heap[self._size]
        cdef Py_ssize_t at = 0, first = 1, left, right
        while first < self._size:
            left = first + (heap[first + 1] < heap[first])
            right = first + 2 + (heap[first + 3] < heap[first + 2])
            left += (right - left) & -<Py_ssize_t>(heap[right] < heap[left])
            heap[at] = heap[left]
            at, first = left, BRANCHES * left + 1
        while at and last < heap[(at - 1) // BRANCHES]:
            heap[at] = heap[(at - 1) // BRANCHES]
            at = (at - 1) // BRANCHES
        heap[at] = last
        heap[self._size] = NEVER
        return top

    cdef Entry _first(self) noexcept:
        """It stays where it is: at the head of the batch, or of the heap if it was entered since."""
        cdef Py_ssize_t slot, at
        if self._next == self._batched:
            self._next = self._batched = 0
            while self._size and self._batched < BATCH:
                self._batch[self._batched] = self._pop()
                slot = _slot_of(self._batch[self._batched])
                self._batched += 1
                for at in range(0, 192 * (slot & 1), 64):
                    prefetch(<char *>PyList_GET_ITEM(self._regulars, slot >> 1) + at)
            if not self._batched:
                return NEVER
        return min(self._batch[self._next], self._heap[0])

    def run(self, double until_s):
        cdef u64 until = _rank(until_s)
        cdef Entry due = self._first(), instant_end
        cdef Py_ssize_t slot
        while due >> 64 <= until and not self.paused:
            self.now = _time_of(due)
            instant_end = (due >> 64 << 64) | (self._entered << SLOT_BITS)
            while due < instant_end:
                if due == self._heap[0]:
                    self._pop()
                else:
                    self._next += 1
                    if self._next + 1 < self._batched and (slot := _slot_of(self._batch[self._next + 1])) & 1:
                        (<Regular>PyList_GET_ITEM(self._regulars, slot >> 1)).warm()
                slot = _slot_of(due)
                if slot & 1:
                    (<Regular>PyList_GET_ITEM(self._regulars, slot >> 1)).happen(self.now)
                else:
                    happening, self._happenings[slot >> 1] = self._happenings[slot >> 1], None
                    self._free_slots.append(slot >> 1)
                    happening(self.now)
                due = self._first()
            PyErr_CheckSignals()
