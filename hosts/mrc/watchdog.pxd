from mrclab.hosts.mrc.scoreboard cimport Scoreboard, Sent
from mrclab.hosts.mrc.tuning.roundtrip cimport RoundTrip
from mrclab.hosts.nic cimport Nic

cdef double inf


cdef class Watchdog:
    cdef public object _requester, _qp, _paths, _settings, _timing, _in_turn
    cdef public Nic _nic
    cdef public Scoreboard _board
    cdef public RoundTrip _round_trip
    cdef public dict _probes
    cdef public long retries, _probe_id, _others_asked, _packets_before_probing
    cdef public double _tick_at, _progress_at, _timer_from, _heard_at, _asked_at, _sent_at, _owed_since
    cdef public double _probed_at, _suspects_probed_at

    cpdef on_send(self, Sent packet)
    cpdef on_answer(self, double now)
    cpdef on_progress(self, double now)
