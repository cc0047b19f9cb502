# cython: overflowcheck=False, cdivision=True
"""agenda.py with a heap in C. Things happen in the same order."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Free, PyMem_Realloc

from collections.abc import Callable

Happening = Callable[[float], None]

cdef enum:
    BRANCHES = 4


cdef inline bint _is_before(Entry *a, Entry *b) noexcept:
    return a.when_s < b.when_s or (a.when_s == b.when_s and a.order < b.order)


cdef class Regular:
    """What is on the agenda again and again. It must be in the agenda's `regulars`, which keeps it alive."""

    cdef happen(self, double now):
        raise NotImplementedError


@cython.final
cdef class Agenda:
    def __cinit__(self):
        self._happenings, self.regulars = [], []

    def __dealloc__(self):
        PyMem_Free(self._heap)

    cpdef add(self, double when_s, happening):
        cdef Py_ssize_t slot = self.enter(when_s, NULL)
        self._happenings[slot] = happening

    cdef Py_ssize_t enter(self, double when_s, PyObject *regular) except -1:
        if self._size == len(self._happenings):
            self._grow()
        cdef Entry *heap = self._heap
        cdef Py_ssize_t at = self._size, slot = heap[at].slot
        while at and when_s < heap[(at - 1) // BRANCHES].when_s:
            heap[at] = heap[(at - 1) // BRANCHES]
            at = (at - 1) // BRANCHES
        heap[at] = Entry(when_s, self._entered, regular, slot)
        self._entered += 1
        self._size += 1
        return slot

    cdef _grow(self):
        cdef Py_ssize_t slot, room = 2 * self._size + 64
        cdef Entry *larger = <Entry *>PyMem_Realloc(self._heap, room * sizeof(Entry))
        if larger == NULL:
            raise MemoryError
        self._heap = larger
        for slot in range(self._size, room):
            larger[slot].slot = slot
        self._happenings += [None] * (room - self._size)

    cdef Entry _pop(self) noexcept:
        self._size -= 1
        cdef Entry *heap = self._heap
        cdef Entry top = heap[0], last = heap[self._size]
        cdef Py_ssize_t at = 0, first = 1, child, other
        while first < self._size:
            child = first
            for other in range(first + 1, min(first + BRANCHES, self._size)):
                if _is_before(&heap[other], &heap[child]):
                    child = other
            if not _is_before(&heap[child], &last):
                break
            heap[at] = heap[child]
            at, first = child, BRANCHES * child + 1
        heap[at] = last
        heap[self._size].slot = top.slot
        for at in range(0, 192, 64):  # a large fabric is far larger than the CPU's cache
            prefetch(<char *>heap[0].regular + at)
        return top

    def run(self, double until_s):
        cdef unsigned long long entered
        cdef Entry due
        while self._size and self._heap[0].when_s <= until_s and not self.paused:
            self.now, entered = self._heap[0].when_s, self._entered
            while self._size and self._heap[0].when_s == self.now and self._heap[0].order < entered:
                due = self._pop()
                if due.regular:
                    (<Regular>due.regular).happen(self.now)
                else:
                    happening, self._happenings[due.slot] = self._happenings[due.slot], None
                    happening(self.now)
            PyErr_CheckSignals()
