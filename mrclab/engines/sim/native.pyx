"""`forwarding.forwarder` for a switch whose pipeline is C. It makes no Python object for a packet that is sent on."""

cimport cython
from cpython.ref cimport PyObject
from libc.math cimport floor

from mrclab.engines.sim.line cimport Line, Node
from mrclab.switch.native cimport HELD, SENT, Receiver, Run, end_run, start_run, u64, widened
from mrclab.switch.port cimport Port, Ports


@cython.final
cdef class Forwarder(Node):
    cdef Receiver _switch
    cdef Ports _ports
    cdef list _by_number  # None where there is no port, or its link is no line
    cdef list _lines  # of those ports
    cdef bint _holds_all

    def __init__(self, Receiver switch not None, Ports ports not None):
        self._switch, self._ports = switch, ports
        found = map(ports.by_number.get, range(max(ports.by_number) + 1))
        self._by_number = [port if port and type(port.link) is Line else None for port in found]
        self._lines = [port and port.link for port in self._by_number]
        self._holds_all = ports.holds_all

    def __call__(self, frame, int in_port, double now):
        copy = bytes(frame)
        self.take(<PyObject *>copy, in_port, now)

    cdef take(self, PyObject *frame, int in_port, double now):
        cdef Run run
        start_run(&run, &self._switch.machine, frame, True)
        self._switch.receive(&run, in_port, widened(<u64>floor(now * 1e9)))
        cdef Port port = None
        cdef Line line
        if not run.failed and run.outcome in (SENT, HELD) and run.port < <u64>len(self._by_number):
            port, line = <Port>self._by_number[run.port], <Line>self._lines[run.port]
        if port is None:
            return self._ports.send(self._switch.outcomes(&run), now)
        packet = <object>run.result if run.outcome == SENT else self._switch.unfinished(&run)
        end_run(&run)
        if run.outcome == HELD or self._holds_all or port.held:
            port.offer(packet, run.priority, now)
        else:
            line.send(<bytes>packet, run.priority, now)
