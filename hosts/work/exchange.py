"""Jobs that only move data: all-to-all, and the sends of pipeline parallelism."""

from collections import Counter
from zlib import crc32

from mrclab.hosts.memory import Pattern, Region
from mrclab.hosts.nic import Nic
from mrclab.hosts.work.rank import Program, Rank
from mrclab.workloads.job import JobSpec


class Exchange(Rank):
    """Each pair of hosts has its own run of test data, and each message is the next piece of it."""

    def __init__(self, nic: Nic, job: JobSpec) -> None:
        super().__init__(nic, job)
        self._sent: Counter[str] = Counter()
        self._received: list[Pattern] = []

    def _pattern(self, sender: str, receiver: str) -> Pattern:
        return Pattern(
            self.job.steps * self.job.pair_bytes, crc32(f"{sender} {receiver}".encode(), self.job.seed)
        )

    def region_for(self, sender: str) -> Region:
        self._received.append(self._pattern(sender, self.nic.name))
        return self._received[-1]

    def send_next(self, peer: str, size: int) -> None:
        offset = self._sent[peer]
        self._sent[peer] += size
        self.send(peer, self._pattern(self.nic.name, peer), offset, size, offset)

    def verified(self) -> bool:
        return all(pattern.holds(pattern.size) for pattern in self._received)


class AllToAll(Exchange):
    def step(self, step: int) -> Program:
        hosts = self.job.hosts
        peers = hosts[self.rank + 1 :] + hosts[: self.rank]  # everyone starts with a different one
        yield from self.until(self.now + self.job.compute_s)
        for peer in peers:
            self.send_next(peer, self.job.pair_bytes)
        for peer in peers:
            yield from self.receive(peer)


class Pipeline(Exchange):
    """Each host is a stage. All microbatches go forward through them, then their gradients come back."""

    def step(self, step: int) -> Program:
        stages = (None, *self.job.hosts, None)
        before, after = stages[self.rank], stages[self.rank + 2]
        for upstream, downstream in ((before, after), (after, before)):
            for _ in range(self.job.microbatches):
                if upstream:
                    yield from self.receive(upstream)
                yield from self.until(self.now + self.job.compute_s)
                if downstream:
                    self.send_next(downstream, self.job.size)
