# cython: overflowcheck=False
"""line.py with its queues in C. It works out the same times, to the last bit."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.ref cimport Py_INCREF, Py_XDECREF

from mrclab.engines.sim.agenda cimport prefetch

from collections.abc import Callable

Filter = Callable[[bytes, float], bool]


cdef class Node:
    """A `deliver` that can be called from C. The line is done with the frame, so the node may edit it."""

    cdef take(self, PyObject *frame, int in_port, double now):
        raise NotImplementedError


cdef int _append(Queue *queue, Waiting waiting) except -1:
    cdef Waiting *ring
    cdef unsigned int at, room
    if queue.length == queue.room:
        room = 2 * queue.room if queue.room else 4
        ring = <Waiting *>PyMem_Malloc(room * sizeof(Waiting)) if room else NULL
        if ring == NULL:
            raise MemoryError
        for at in range(queue.length):
            ring[at] = queue.ring[(queue.first + at) & (queue.room - 1)]
        PyMem_Free(queue.ring)
        queue[0] = Queue(ring, 0, queue.length, room)
    Py_INCREF(<object>waiting.frame)
    queue.ring[(queue.first + queue.length) & (queue.room - 1)] = waiting
    queue.length += 1
    return 0


cdef inline Waiting _take_first(Queue *queue) noexcept:
    cdef Waiting waiting = queue.ring[queue.first]
    queue.first = (queue.first + 1) & (queue.room - 1)
    queue.length -= 1
    return waiting


cdef long long _empty(Queue *queue) noexcept:
    """Returns the bytes that it held."""
    cdef long long size = 0
    while queue.length:
        size += queue.ring[queue.first].size
        Py_XDECREF(_take_first(queue).frame)
    return size


@cython.final
cdef class Line(Regular):
    def __init__(self, wire, double buffer, Agenda agenda not None):
        self.wire, self.buffer, self.agenda, self.filters = wire, buffer, agenda, ()
        self.byte_s, self.delay_s, self.peer_port = 8 / wire.rate_bps, wire.delay_s, wire.peer_port
        agenda.enrol(self)

    def __dealloc__(self):
        _empty(&self._low)
        _empty(&self._high)
        PyMem_Free(self._low.ring)
        PyMem_Free(self._high.ring)
        Py_XDECREF(self._frame)

    @property
    def deliver(self):
        return self._deliver

    @deliver.setter
    def deliver(self, deliver):
        self._deliver, self._is_to_a_node = deliver, isinstance(deliver, Node)

    def backlog_bytes(self, double now):
        return max(self.drained_at - now, 0) / self.byte_s

    def flush(self, double now):
        self.accepted_bytes -= _empty(&self._low) + _empty(&self._high)
        self.drained_at = self.high_drained_at = max(self.free_at, now)
        self.overflows = self.overflow_bytes = 0

    def set_rate(self, double rate_bps, double now):
        cdef double slower = 8 / rate_bps / self.byte_s
        self.byte_s = 8 / rate_bps
        self.drained_at = now + max(self.drained_at - now, 0) * slower
        self.high_drained_at = now + max(self.high_drained_at - now, 0) * slower

    cpdef send(self, bytes frame, int priority, double now):
        for passes in self.filters:
            if not passes(frame, now):
                return
        cdef Py_ssize_t size = len(frame)
        cdef double takes_s = size * self.byte_s
        cdef double drained_at = max(self.drained_at, now) + takes_s
        cdef double leaves_at = max(self.high_drained_at, now) + takes_s if priority else drained_at
        if leaves_at - now > self.buffer * self.byte_s:
            self.overflows += 1
            self.overflow_bytes += size
            return
        self.drained_at = drained_at
        self.accepted_bytes += size
        if priority:
            self.high_drained_at = leaves_at

        if self._frame == NULL:
            self.agenda.enter(now + takes_s + self.delay_s, self.slot)
            Py_INCREF(frame)
            self._frame, self.free_at = <PyObject *>frame, now + takes_s
        else:
            _append(&self._high if priority else &self._low, Waiting(<PyObject *>frame, size, now))

    cdef void warm(self) noexcept:
        cdef int at
        for at in range(0, 256, 64):
            prefetch(<char *>self._frame + at)
        prefetch(<PyObject *>self._deliver)
        prefetch(self._low.ring + self._low.first)

    cdef happen(self, double now):
        """The frame on the agenda has arrived."""
        cdef PyObject *arrived = self._frame
        deliver = self._deliver
        cdef Queue *queue = &self._low
        cdef Waiting waiting
        if self._high.length:
            waiting = self._high.ring[self._high.first]
            if not queue.length or waiting.joined_at <= max(self.free_at, queue.ring[queue.first].joined_at):
                queue = &self._high
        self._frame = NULL
        try:
            if queue.length:
                waiting = _take_first(queue)
                self._frame = waiting.frame
                self.free_at = max(waiting.joined_at, self.free_at) + waiting.size * self.byte_s
                self.agenda.enter(self.free_at + self.delay_s, self.slot)
            if self._is_to_a_node:
                (<Node>deliver).take(arrived, self.peer_port, now)
            else:
                deliver(<object>arrived, self.peer_port, now)
        finally:
            Py_XDECREF(arrived)
