# cython: overflowcheck=False
"""`forwarding.forwarder` and the switch's `Port`, for a pipeline in C. A packet's hop makes no Python object."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.ref cimport PyObject, Py_XDECREF, Py_XINCREF
from libc.math cimport floor

from mrclab.engines.sim.agenda cimport Regular, prefetch
from mrclab.engines.sim.line cimport Line, Node
from mrclab.switch.native cimport HELD, SENT, Leave, Receiver, Run, end_run, start_run, u64, u128, widened
from mrclab.switch.port cimport Ports

cdef enum:
    PRIORITIES = 8


cdef struct Held:
    PyObject *packet  # as `offer` takes it; or, with `leave`, the frame as it was received
    Leave leave
    u128 *saved
    PyObject *memos
    long long size
    u64 joined_depth


cdef struct Queue:
    Held *ring
    unsigned int first, length, room  # its room is a power of two
    long long bytes


cdef inline u64 _ticks(double now) noexcept:
    return <u64>floor(now * 1e9)


cdef inline void _release(Held *held) noexcept:
    Py_XDECREF(held.packet)
    Py_XDECREF(held.memos)
    if held.saved:
        PyMem_Free(held.saved)


cdef int _make_room(Queue *queue) except -1:
    cdef unsigned int at, room = 2 * queue.room if queue.room else 4
    cdef Held *ring = <Held *>PyMem_Malloc(room * sizeof(Held)) if room else NULL
    if ring == NULL:
        raise MemoryError
    for at in range(queue.length):
        ring[at] = queue.ring[(queue.first + at) & (queue.room - 1)]
    PyMem_Free(queue.ring)
    queue.ring, queue.first, queue.room = ring, 0, room
    return 0


cdef inline Held _take_first(Queue *queue) noexcept:
    cdef Held held = queue.ring[queue.first]
    queue.first = (queue.first + 1) & (queue.room - 1)
    queue.length -= 1
    queue.bytes -= held.size
    return held


@cython.final
cdef class LinePort(Regular):
    """It must do just what `mrclab.switch.port.Port` does."""

    cdef readonly Line link
    cdef readonly long long held, held_bytes
    cdef public tuple watchers
    cdef Receiver _receiver  # whose `leave` the held packets wait for
    cdef double _wake_at
    cdef readonly bint is_paused
    cdef int _top  # the highest priority that it has held
    cdef Queue _queues[PRIORITIES]
    cdef Ports _switch

    def __init__(self, Ports switch not None, Line link not None):
        self._switch, self.link, self.watchers = switch, link, ()
        link.agenda.enrol(self)

    def __dealloc__(self):
        self._empty()
        for priority in range(PRIORITIES):
            PyMem_Free(self._queues[priority].ring)

    cdef void _empty(self) noexcept:
        cdef Held held
        for priority in range(PRIORITIES):
            while self._queues[priority].length:
                held = _take_first(&self._queues[priority])
                _release(&held)

    def flush(self):
        self._empty()
        self.held = self.held_bytes = self.is_paused = 0

    def offer(self, packet, int priority, double now):
        if not 0 <= priority < PRIORITIES:
            raise ValueError(f"there is no priority {priority}")
        cdef Held held = Held(<PyObject *>packet, NULL, NULL, NULL, 0, 0)
        held.size = len(packet) if isinstance(packet, bytes) else packet[0]
        Py_XINCREF(held.packet)
        self._offer(&held, isinstance(packet, bytes), priority, now)

    cdef _offer(self, Held *held, bint is_finished, int priority, double now):
        """It takes over what `held` refers to."""
        cdef Line link = self.link
        if not self.held and link.drained_at <= now and not self.is_paused:
            return self._leave(held, priority, now, 0)
        if is_finished and not (self._switch.holds_all or (self.held and not priority)):
            return self._leave(held, priority, now, 0)
        cdef long long ahead_bytes = self.held_bytes
        cdef int lower
        for lower in range(priority):
            ahead_bytes -= self._queues[lower].bytes
        if (link.drained_at - now) / link.byte_s + ahead_bytes + held.size > link.buffer:
            link.overflows += 1
            link.overflow_bytes += held.size
            return _release(held)
        if self.watchers:
            memos = [watch() for watch in self.watchers]
            held.memos = <PyObject *>memos
            Py_XINCREF(held.memos)
        cdef Queue *queue = &self._queues[priority]
        if queue.length == queue.room:
            _make_room(queue)
        held.joined_depth = queue.length
        queue.ring[(queue.first + queue.length) & (queue.room - 1)] = held[0]
        queue.length += 1
        queue.bytes += held.size
        self._top = max(self._top, priority)
        self.held_bytes += held.size
        self.held += 1
        if priority if self.is_paused else self.held == 1:
            self.wake_when_free(now)

    def set_paused(self, bint is_paused, double now):
        self.is_paused = is_paused
        if self.held and not is_paused:
            self.wake_when_free(now)

    cpdef wake_when_free(self, double now):
        self._wake_at = max(self.link.drained_at, now)
        self.link.agenda.enter(self._wake_at, self.slot)

    cdef void warm(self) noexcept:
        cdef Queue *queue = &self._queues[0]
        cdef int at
        for at in range(0, 192, 64):
            prefetch(<char *><PyObject *>self.link + at)
            if queue.length:
                prefetch(<char *>queue.ring[queue.first].packet + at)

    cdef happen(self, double now):
        cdef Held held
        cdef int priority
        if now < self._wake_at:
            return
        while self.held and self.link.drained_at <= now:
            priority = self._top
            while not self._queues[priority].length:
                priority -= 1
            if self.is_paused and not priority:
                return
            held = _take_first(&self._queues[priority])
            self.held_bytes -= held.size
            self.held -= 1
            depth = self._queues[priority].length
            if held.memos:
                for memo in <list>held.memos:
                    memo()
            self._leave(&held, priority, now, depth)
        if self.held:
            self.wake_when_free(now)

    cdef _leave(self, Held *held, int priority, double now, u64 depth):
        cdef Run run
        try:
            if held.leave:
                start_run(&run, &self._receiver.machine, held.packet, True)
                held.leave(&run, held.saved, widened(_ticks(now)), held.joined_depth, depth)
                if run.outcome == SENT and not run.failed:
                    frame = <bytes>run.result
                    end_run(&run)
                    return self.link.send(frame, priority, now)
                outcomes = self._receiver.outcomes(&run)
            elif isinstance(<object>held.packet, bytes):
                return self.link.send(<bytes>held.packet, priority, now)
            else:
                outcomes = (<object>held.packet)[1](_ticks(now), held.joined_depth, depth)
            for outcome in outcomes:
                if isinstance(outcome[2], bytes):
                    self.link.send(outcome[2], priority, now)
                else:
                    self._switch.send_soon(outcome, now)
        finally:
            _release(held)


@cython.final
cdef class Forwarder(Node):
    cdef Receiver _switch
    cdef Ports _ports
    cdef list _by_number  # None where there is no port, or its link is no line
    cdef bint _holds_all

    def __init__(self, Receiver switch not None, Ports ports not None):
        self._switch, self._ports, self._holds_all = switch, ports, ports.holds_all
        found = {number: port for number, port in ports.by_number.items() if isinstance(port, LinePort)}
        self._by_number = list(map(found.get, range(max(found, default=0) + 1)))
        cdef LinePort line_port
        for line_port in found.values():
            if line_port._receiver is not switch:
                if line_port.held and line_port._receiver is not None:
                    raise RuntimeError("this port still holds the packets of another switch")
                line_port._receiver = switch

    def __call__(self, frame, int in_port, double now):
        copy = bytes(frame)
        self.take(<PyObject *>copy, in_port, now)

    cdef take(self, PyObject *frame, int in_port, double now):
        cdef Run run
        start_run(&run, &self._switch.machine, frame, True)
        self._switch.receive(&run, in_port, widened(_ticks(now)))
        cdef LinePort port = None
        is_usual = not run.failed and (run.outcome == SENT or (run.outcome == HELD and run.kept == NULL))
        if is_usual and run.port < <u64>len(self._by_number):
            port = <LinePort>self._by_number[run.port]
        if port is None:
            return self._ports.send(self._switch.outcomes(&run), now)

        cdef Held held = Held(run.result, NULL, NULL, NULL, 0, 0)
        if run.outcome == HELD:
            held = Held(frame, run.leave, run.saved, NULL, run.size, 0)
            run.saved = NULL
        else:
            held.size = len(<bytes>run.result)
        Py_XINCREF(held.packet)
        end_run(&run)
        if run.outcome == HELD or self._holds_all or port.held:
            port._offer(&held, run.outcome == SENT, run.priority, now)
        else:
            port._leave(&held, run.priority, now, 0)
