"""One host's part in a job: it carries out its operations of the graph, step after step."""

from collections import deque
from dataclasses import dataclass
from functools import partial

from mrclab.hosts.memory import RemoteRegion
from mrclab.hosts.nic import Nic
from mrclab.hosts.transport import QueuePair
from mrclab.hosts.verbs import Completion
from mrclab.hosts.work.messages import Inbox, Outbox, Slots
from mrclab.hosts.work.schedule import Schedule
from mrclab.hosts.work.tensor import Tensor
from mrclab.results.events import RankDone, StepEnded, StepStarted
from mrclab.workloads.graph.exchange import CHANNELS, Lane, Put, Take, length
from mrclab.workloads.graph.operations import Compute, Transfer
from mrclab.workloads.graph.work import Part

POSTED_RECEIVES = 64  # each is posted again as it is used
_STEP_STRIDE = 1009  # between the seeds of one step's tensors and the next's

Channel = tuple[str, int]  # a sender, and the immediate value of its messages


@dataclass(slots=True)
class Running:
    transfer: Transfer
    tensor: Tensor
    lanes: int  # that have moves left
    unacknowledged: int = 0  # counted only for a send


class Rank:
    """Every message is a write with immediate. That tells the receiver what it is for, and that it is all there."""

    def __init__(self, nic: Nic, part: Part) -> None:
        self.nic, self.part = nic, part
        self.schedule = Schedule(part.operations)
        self.inboxes = {sender: Inbox(Slots(part, sender, nic.name)) for sender in part.incoming}
        self._outboxes: dict[str, Outbox] = {}
        self._now = 0.0
        self._step = 0
        self._stretch = 1.0  # of its computing, in this step
        self._sends: dict[int, Running] = {}  # by index
        self._arrived: dict[Channel, deque[bytes]] = {}  # and not yet taken
        self._blocked: dict[Channel, tuple[Running, Lane, Take]] = {}
        self._unacknowledged = 0
        self._all_right = True
        self._is_busy = self._has_ended = False

    # For the lab

    def listen(self, incoming: list[QueuePair]) -> None:
        for qp in incoming:
            qp.on_completion = partial(self._on_completion, qp)
            qp.receives.extend([0] * POSTED_RECEIVES)

    def attach(self, outgoing: list[tuple[QueuePair, RemoteRegion]]) -> None:
        for qp, inbox in outgoing:
            qp.on_completion = partial(self._on_completion, qp)
            self._outboxes[qp.remote.host] = Outbox(
                Slots(self.part, self.nic.name, qp.remote.host), qp, inbox
            )

    def start(self, now: float) -> None:
        if not self._has_ended:
            self._now = now
            self._begin_step()
            self._go_on()

    def stop(self) -> None:
        self._has_ended = True

    # Steps

    def _go_on(self) -> None:
        """Start whatever is due. A step ends only when all that it sent has been acknowledged."""
        if self._is_busy or not self._step:
            return
        self._is_busy, schedule = True, self.schedule
        while not self._has_ended:
            if schedule.due:
                operation = schedule.start_next(self._now)
                if isinstance(operation, Compute):
                    self._compute(operation)
                elif isinstance(operation, Transfer):
                    self._transfer(operation)
            elif schedule.left or self._unacknowledged:
                break
            else:
                self._end_step()
        self._is_busy = False

    def _begin_step(self) -> None:
        self._step += 1
        self._stretch = self.part.pace.factor(self.part.rank, self._step)
        if self.part.announces_steps:
            self.nic.record(StepStarted(self._now, self.nic.name, self.part.job, self._step))
        self.schedule.begin_step()

    def _end_step(self) -> None:
        self.schedule.timeline.end_step(self._now)
        self.nic.record(StepEnded(self._now, self.nic.name, self.part.job, self._step))
        if self._step < self.part.steps:
            self._begin_step()
        else:
            self._finish(None)

    def _finish(self, error: str | None) -> None:
        self._has_ended = True
        is_right = self._all_right and all(each.all_right and each.is_empty for each in self.inboxes.values())
        self.nic.record(RankDone(self._now, self.nic.name, self.part.job, is_right and not error, error))

    # Operations

    def _compute(self, compute: Compute) -> None:
        if compute.seconds:
            self.nic.call_at(self._now + compute.seconds * self._stretch, partial(self._on_computed, compute))
        else:
            self.schedule.end(compute, self._now)

    def _on_computed(self, compute: Compute, now: float) -> None:
        self._now = now
        self.schedule.end(compute, now)
        self._go_on()

    def _transfer(self, transfer: Transfer) -> None:
        part, lanes = self.part, transfer.exchange.lanes(transfer.member, self.nic.fabric.topology.mtu)
        seed = part.seed + self._step * _STEP_STRIDE + transfer.meeting
        running = Running(transfer, Tensor(part.rank, seed, part.holds_tensors), len(lanes))
        if transfer.is_send:
            self._sends[transfer.index] = running
        for lane in lanes:
            self._move(running, lane, next(lane, None))

    def _move(self, running: Running, lane: Lane, move: Put | Take | None) -> None:
        """Make a lane's moves, until it ends or must wait for a message."""
        transfer, tensor = running.transfer, running.tensor
        while move is not None:
            peer = self.part.hosts[transfer.exchange.group[move.member]]
            immediate = transfer.meeting * CHANNELS + move.channel
            channel = peer, immediate
            if isinstance(move, Put):
                self._unacknowledged += 1
                running.unacknowledged += transfer.is_send
                numbers = tensor.read(move.span)
                self._outboxes[peer].post(numbers, length(move.span), immediate, transfer.index, self._now)
            elif channel in self._arrived:
                (tensor.add if move.adds else tensor.write)(move.span, self._arrived[channel].popleft())
                if not self._arrived[channel]:
                    del self._arrived[channel]
            else:
                self._blocked[channel] = running, lane, move
                return
            move = next(lane, None)
        running.lanes -= 1
        self._end_if_done(running)

    def _end_if_done(self, running: Running) -> None:
        if not (running.lanes or running.unacknowledged):
            transfer = running.transfer
            self._sends.pop(transfer.index, None)
            self._all_right &= running.tensor.holds(transfer.exchange.result(transfer.member))
            self.schedule.end(transfer, self._now)

    def _on_completion(self, qp: QueuePair, completion: Completion, now: float) -> None:
        if self._has_ended:
            return
        self._now = now
        if completion.error is not None:
            self._finish(completion.error)
        elif completion.kind == "write":
            self._on_acknowledged(completion.id)
        else:
            qp.receives.append(0)
            self._on_arrived((qp.remote.host, completion.immediate or 0), completion.size)
        self._go_on()

    def _on_acknowledged(self, index: int) -> None:
        self._unacknowledged -= 1
        self.schedule.timeline.last = index
        if running := self._sends.get(index):
            running.unacknowledged -= 1
            self._end_if_done(running)

    def _on_arrived(self, channel: Channel, size: int) -> None:
        self._arrived.setdefault(channel, deque()).append(self.inboxes[channel[0]].take(size))
        if channel in self._blocked:
            self._move(*self._blocked.pop(channel))
