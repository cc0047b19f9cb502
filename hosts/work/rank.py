"""One host's part in a job. Its program is a generator that yields what it waits for."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from mrclab.hosts.memory import Region, RemoteRegion
from mrclab.hosts.nic import Nic
from mrclab.hosts.transport import QueuePair
from mrclab.hosts.verbs import Completion, Write
from mrclab.results.events import RankDone, StepEnded, StepStarted
from mrclab.workloads.job import JobSpec

POSTED_RECEIVES = 64  # each is posted again as it is used

Wait = Callable[[], bool]  # true once the program may go on
Program = Iterator[Wait]


class Rank(ABC):
    """Every message is a write with immediate, which tells the receiver that its data is all there."""

    def __init__(self, nic: Nic, job: JobSpec) -> None:
        self.nic = nic
        self.job = job
        self.rank = job.hosts.index(nic.name)
        self.now = 0.0
        self._out: Mapping[str, tuple[QueuePair, RemoteRegion]] = {}
        self._arrived: Counter[str] = Counter()  # messages not yet taken, by sender
        self._unfinished = 0
        self._program: Program | None = None
        self._waiting_for: Wait = lambda: True
        self._running = self._stopped = False

    @abstractmethod
    def region_for(self, sender: str) -> Region:
        """The memory that this sender writes into."""

    @abstractmethod
    def step(self, step: int) -> Program: ...

    @abstractmethod
    def verified(self) -> bool:
        """Whether every step's data was right."""

    # For programs

    def send(self, peer: str, source: Region, offset: int, size: int, target_offset: int) -> None:
        qp, target = self._out[peer]
        self._unfinished += 1
        qp.post(
            Write(source, offset, size, target.address + target_offset, target.key, immediate=0), self.now
        )

    def receive(self, peer: str) -> Program:
        """The peer's next message. They complete in the order sent."""
        yield lambda: self._arrived[peer] > 0
        self._arrived[peer] -= 1

    def until(self, when_s: float) -> Program:
        if when_s > self.now:
            self.nic.call_at(when_s, self._resume)
            yield lambda: self.now >= when_s

    # For the agent

    def listen(self, incoming: list[QueuePair]) -> None:
        for qp in incoming:
            qp.on_completion = partial(self._on_completion, qp)
            qp.receives.extend([0] * POSTED_RECEIVES)

    def attach(self, outgoing: list[tuple[QueuePair, RemoteRegion]]) -> None:
        self._out = {qp.remote.host: (qp, region) for qp, region in outgoing}
        for qp, _ in outgoing:
            qp.on_completion = partial(self._on_completion, qp)

    def start(self, now: float) -> None:
        if not self._stopped:
            self._program = self._run()
            self._resume(now)

    def stop(self) -> None:
        self._program, self._stopped = None, True
        self._waiting_for = lambda: True  # the old one refers to this rank, and would keep its tensors alive

    def _run(self) -> Program:
        for step in range(1, self.job.steps + 1):
            if self.rank == 0:
                self.nic.record(StepStarted(self.now, self.nic.name, self.job.name, step))
            yield from self.step(step)
            yield lambda: not self._unfinished  # or the next step would change what may yet be resent
            self.nic.record(StepEnded(self.now, self.nic.name, self.job.name, step))
        self.nic.record(RankDone(self.now, self.nic.name, self.job.name, self.verified(), None))

    def _on_completion(self, qp: QueuePair, completion: Completion, now: float) -> None:
        if completion.error is not None:
            if not self._stopped:
                self.nic.record(RankDone(now, self.nic.name, self.job.name, False, completion.error))
            self.stop()
            return
        if completion.kind == "write":
            self._unfinished -= 1
        else:
            self._arrived[qp.remote.host] += 1
            qp.receives.append(0)
        self._resume(now)

    def _resume(self, now: float) -> None:
        if self._running:
            return
        self.now, self._running = now, True
        while self._program is not None and self._waiting_for():
            if (wait := next(self._program, None)) is None:
                self._program = None
            else:
                self._waiting_for = wait
        self._running = False
