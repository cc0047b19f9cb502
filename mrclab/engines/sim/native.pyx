"""`forwarding.forwarder` for a switch whose pipeline is C. It makes no Python object for a packet that is sent on."""

cimport cython
from cpython.ref cimport PyObject
from libc.math cimport floor

from mrclab.engines.sim.line cimport Line
from mrclab.switch.native cimport HELD, SENT, Receiver, Run, end_run, start_run, u64, widened
from mrclab.switch.port cimport Port, Ports


cdef extern from "Python.h":
    bint PyBytes_CheckExact(PyObject *value)
    enum: METH_FASTCALL
    ctypedef void *PyCFunction
    ctypedef struct PyMethodDef:
        const char *ml_name
        PyCFunction ml_meth
        int ml_flags
    object PyCFunction_New(PyMethodDef *definition, object self)


def forwarder(switch, ports):
    """Its caller must be done with the frame. If nothing else holds that, it is edited in place."""
    return PyCFunction_New(&_FORWARD, Forwarder(switch, ports))


# A function of Cython's own would take another reference to the frame.
cdef PyMethodDef _FORWARD = PyMethodDef("forward", <PyCFunction>_forward, METH_FASTCALL)


cdef _forward(Forwarder forwarder, PyObject **arguments, Py_ssize_t count):
    if count != 3:
        raise TypeError("forward takes a frame, a port and the time")
    return forwarder.take(arguments[0], <object>arguments[1], <object>arguments[2])


@cython.final
cdef class Forwarder:
    cdef Receiver _switch
    cdef Ports _ports
    cdef list _by_number  # None where there is no port, or its link is no line

    def __init__(self, Receiver switch not None, Ports ports not None):
        self._switch, self._ports = switch, ports
        found = map(ports.by_number.get, range(max(ports.by_number) + 1))
        self._by_number = [port if port and type(port.link) is Line else None for port in found]

    cdef take(self, PyObject *frame, in_port, now):
        if not PyBytes_CheckExact(frame):
            copy = bytes(<object>frame)
            frame = <PyObject *>copy
        cdef Run run
        cdef double now_s = now
        cdef u64 number = in_port
        start_run(&run, &self._switch.machine, frame, True)
        self._switch.receive(&run, number, widened(<u64>floor(now_s * 1e9)))
        cdef Port port = None
        if not run.failed and run.outcome in (SENT, HELD) and run.port < <u64>len(self._by_number):
            port = self._by_number[run.port]
        if port is None:
            return self._ports.send(self._switch.outcomes(&run), now)
        packet = <object>run.result if run.outcome == SENT else self._switch.unfinished(&run)
        end_run(&run)
        if run.outcome == HELD or self._ports.holds_all or port.held:
            port.offer(packet, run.priority, now)
        else:
            (<Line>port.link).send(packet, run.priority, now_s)
