"""A switch's shared buffer. Each packet is charged to the port and priority that brought it in."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from math import floor

from mrclab.engines.sim.agenda import Agenda
from mrclab.engines.sim.line import Line
from mrclab.fabric.graph import Fabric, Wire
from mrclab.fabric.pfc import LONGEST_PAUSE, LOSSLESS_PRIORITY, QUANTUM_BITS, Pfc, pause_frame, pause_s
from mrclab.fabric.program import Count
from mrclab.switch import Switch
from mrclab.switch.port import Memo, Ports

PAUSE, RESUME = pause_frame(LONGEST_PAUSE), pause_frame(0)
RESUME_GAP_FRAMES = 2  # an account resumes this far below its limit, so that it does not flutter


class Account:
    """What one priority of one ingress port has in the buffer."""

    def __init__(self, wire: Wire, headroom_bytes: int) -> None:
        self.wire = wire  # toward the neighbour that fills it
        self.headroom_bytes = headroom_bytes
        self.in_shared = self.in_headroom = 0  # bytes
        self.waiting: Counter[int] = Counter()  # the same bytes, by egress port
        self.pausing_since: float | None = None
        self.released_at = 0.0  # when a packet last left
        self.pauses = 0
        self.paused_s = 0.0  # in the pauses that have ended


class SharedBuffer:
    def __init__(
        self, fabric: Fabric, name: str, pfc: Pfc, ports: Ports, lines: dict[int, Line], agenda: Agenda
    ) -> None:
        self.size = pfc.buffer_bytes(fabric, name)
        self.ports = ports
        self.on_stalled: Callable[[Account], None] = lambda account: None
        self.lossless = {
            wire.port: Account(wire, pfc.headroom_bytes(fabric, wire)) for wire in fabric.wires[name].values()
        }
        self._lossy: dict[tuple[int, int], Account] = {}  # by port and priority
        self._alpha, self._lines, self._agenda = pfc.alpha, lines, agenda
        self._resume_gap = RESUME_GAP_FRAMES * fabric.frame_bytes
        self._used = 0
        self._paused_until: dict[int, float] = {}  # by port, as its neighbour has asked
        self._arriving: tuple[Account, int, int] | None = None  # its account, size and egress port
        self._counts: dict[str, dict[int, Count]] = {}
        ports.holds_all = True  # a line's own queues cannot be paused
        for number in lines:
            ports.by_number[number].watchers += (self._charge,)

    def forwarder(self, switch: Switch) -> Callable[[bytes, int, float], None]:
        return partial(self._receive, switch)

    def _receive(self, switch: Switch, frame: bytes, in_port: int, now: float) -> None:
        lossless = self.lossless[in_port]
        if (stop_s := pause_s(frame, lossless.wire.rate_bps)) is not None:
            self._obey(in_port, stop_s, now)
            return
        if not self._fits(lossless, len(frame)) and (
            lossless.in_headroom + len(frame) > lossless.headroom_bytes
        ):
            self._count("dropped_headroom_full", in_port, len(frame))
            self._pause(lossless, now)
            return
        for outcome in switch.receive(frame, in_port, floor(now * 1e9)):
            out_port, priority, packet = outcome
            size = len(packet) if isinstance(packet, bytes) else packet[0]
            account = lossless if priority == LOSSLESS_PRIORITY else self._lossy_account(in_port, priority)
            if account is not lossless and not self._fits(account, size):
                self._count("dropped_lossy_priority", in_port, size)
                continue
            self._arriving = account, size, out_port
            self.ports.send([outcome], now)
            self._arriving = None

    # Accounts

    def _lossy_account(self, port: int, priority: int) -> Account:
        if (port, priority) not in self._lossy:
            self._lossy[port, priority] = Account(self.lossless[port].wire, headroom_bytes=0)
        return self._lossy[port, priority]

    def _fits(self, account: Account, size: int) -> bool:
        """The limit is a dynamic threshold: it falls as the buffer fills, so some room is always left."""
        free = self.size - self._used
        return (
            account.pausing_since is None and size <= free and account.in_shared + size <= self._alpha * free
        )

    def would_resume(self, held_bytes: int, used_bytes: int) -> bool:
        """Whether an account that holds so much may fill again, with so much of the buffer in use."""
        return not held_bytes or held_bytes + self._resume_gap <= self._alpha * (self.size - used_bytes)

    def _charge(self) -> Memo:
        """A port is about to hold a packet."""
        if self._arriving is None:  # the switch made it itself
            return lambda: None
        account, size, out_port = self._arriving
        account.waiting[out_port] += size
        if self._fits(account, size):
            account.in_shared += size
            self._used += size
        else:
            account.in_headroom += size
            self._pause(account, self._agenda.now)
        return partial(self._release, account, size, out_port)

    def _release(self, account: Account, size: int, out_port: int) -> None:
        """Headroom is given back first, since the next pause will need it."""
        from_headroom = min(size, account.in_headroom)
        account.in_headroom -= from_headroom
        account.in_shared -= size - from_headroom
        self._used -= size - from_headroom
        account.waiting[out_port] -= size
        account.released_at = self._agenda.now
        if account.pausing_since is not None:
            self._resume_if_drained(account, self._agenda.now)

    # Pausing a neighbour

    def _pause(self, account: Account, now: float) -> None:
        if account.pausing_since is None and (account.in_shared or account.in_headroom):
            account.pausing_since = now
            account.pauses += 1
            self._send_pause(account, now)

    def _send_pause(self, account: Account, now: float) -> None:
        """A pause runs out, so it is sent again halfway through for as long as it is needed."""
        self._send(account, PAUSE, now)
        again_s = LONGEST_PAUSE * QUANTUM_BITS / account.wire.rate_bps / 2
        self._agenda.add(now + again_s, partial(self._renew, account, account.pauses, now))

    def _renew(self, account: Account, number: int, sent_at: float, now: float) -> None:
        if account.pausing_since is None or account.pauses != number or self._resume_if_drained(account, now):
            return
        self._send_pause(account, now)
        if account.released_at <= sent_at:
            self.on_stalled(account)

    def _resume_if_drained(self, account: Account, now: float) -> bool:
        if account.in_headroom or not self.would_resume(account.in_shared, self._used):
            return False
        _end_pause(account, now)
        self._send(account, RESUME, now)
        return True

    def _send(self, account: Account, frame: bytes, now: float) -> None:
        self._count("pause_frames", account.wire.port, len(frame))
        self._lines[account.wire.port].send(frame, 1, now)

    # Being paused by one

    def _obey(self, number: int, stop_s: float, now: float) -> None:
        self._paused_until[number] = now + stop_s
        self.ports.by_number[number].set_paused(stop_s > 0, now)
        if stop_s:
            self._agenda.add(now + stop_s, partial(self._run_out, number))

    def _run_out(self, number: int, now: float) -> None:
        if self._paused_until.get(number) == now:
            self.ports.by_number[number].set_paused(False, now)

    # For the lab

    def _count(self, name: str, port: int, size: int) -> None:
        cells = self._counts.setdefault(name, {})
        old = cells.get(port, Count(0, 0))
        cells[port] = Count(old.packets + 1, old.bytes + size)

    def counters(self) -> dict[str, dict[int, Count]]:
        """Each is indexed by ingress port."""
        return {name: dict(cells) for name, cells in self._counts.items()}

    def flush(self, now: float) -> None:
        """The switch has lost its power. Its neighbours wait until their pauses run out."""
        for account in (*self.lossless.values(), *self._lossy.values()):
            account.in_shared = account.in_headroom = 0
            account.waiting.clear()
            _end_pause(account, now)
        self._used = 0
        self._counts.clear()
        self._paused_until.clear()


def _end_pause(account: Account, now: float) -> None:
    if account.pausing_since is not None:
        account.paused_s += now - account.pausing_since
        account.pausing_since = None
