"""The least time that a job's dependencies allow: its graph, on a fabric where nothing is in the way."""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from math import inf

from mrclab.results.bound import LEAST_HEADER_BYTES
from mrclab.results.ways import Ways
from mrclab.workloads.graph.exchange import Lane, Put, Take, length
from mrclab.workloads.graph.matching import Meeting
from mrclab.workloads.graph.operations import Compute, Transfer
from mrclab.workloads.job import JobSpec


@dataclass(frozen=True, slots=True)
class Passage:
    """Of one message, at its quickest."""

    sending_s: float  # for which it fills its sender's links
    receiving_s: float  # and its receiver's ports. Zero if it does not use them
    delay_s: float  # of the links on its way
    first_packet_s: float  # from its start until that arrives


Passages = Callable[[int, int, int], Passage]  # by sending rank, receiving rank and size


def least_seconds(job: JobSpec, ways: Ways) -> float:
    """Only an exchange's own messages wait for one another, so no transport can be quicker."""
    work, mtu, passage = job.work, ways.fabric.topology.mtu, _passages(job.hosts, ways)
    step_ends_s = [0.0] * len(work.ranks)
    for step in range(1, job.steps + 1):
        stretch = [job.pace.factor(rank, step) for rank in range(len(work.ranks))]
        starts_s, ends_s = list(step_ends_s), [[0.0] * len(operations) for operations in work.ranks]
        streams_s: dict[tuple[int, int], float] = {}
        for operation in work.order:
            rank = operation.rank
            if isinstance(operation, Compute):
                start_s = max([ends_s[rank][index] for index in operation.after], default=starts_s[rank])
                seconds = operation.seconds * stretch[rank]
                ends_s[rank][operation.index] = start_s + seconds
                if operation.stream is not None:
                    key = rank, operation.stream
                    streams_s[key] = streams_s.get(key, starts_s[rank]) + seconds
            elif isinstance(operation, Transfer) and (operation.member == 0 or operation.is_receive):
                # A message is gone through at its send, and again when its receive's start is known too.
                meeting = work.meetings[operation.meeting]
                ready_s = [
                    max([ends_s[side.rank][index] for index in side.after], default=starts_s[side.rank])
                    for side in meeting
                ]
                lasts = zip(meeting, _Rehearsal(meeting, ready_s, mtu, passage).members, strict=True)
                for side, member in lasts:
                    ends_s[side.rank][side.index] = member.delivered_s if side.is_send else member.end_s
                    step_ends_s[side.rank] = max(step_ends_s[side.rank], member.delivered_s)
        step_ends_s = [max([end_s, *own_s]) for end_s, own_s in zip(step_ends_s, ends_s, strict=True)]
        for (rank, _), end_s in streams_s.items():
            step_ends_s[rank] = max(step_ends_s[rank], end_s)
    return max(step_ends_s)


def _passages(hosts: tuple[str, ...], ways: Ways) -> Passages:
    fabric = ways.fabric

    @lru_cache(maxsize=2**16)
    def passage(sender: int, receiver: int, size: int) -> Passage:
        source, target = hosts[sender], hosts[receiver]
        is_local = fabric.is_local(source, target)
        return Passage(
            sending_s=8 * size / fabric.sending_rate_bps(source, target),
            receiving_s=0.0 if is_local else 8 * size / fabric.host_rate_bps(target),
            delay_s=ways.between_s(source, target, 0),
            first_packet_s=ways.between_s(
                source, target, LEAST_HEADER_BYTES + min(size, fabric.topology.mtu)
            ),
        )

    return passage


@dataclass(slots=True)
class _Member:
    end_s: float  # when it has its result
    delivered_s: float = 0.0  # when it knows that all its own messages have arrived
    first_sent_s: float = inf  # of the messages to it
    receiving_s: float = 0.0
    free_s: dict[tuple[int, int], float] = field(default_factory=dict)  # of its channels, by receiver


class _Rehearsal:
    """One exchange's moves, each at its soonest."""

    def __init__(self, meeting: Meeting, starts_s: list[float], mtu: int, passage: Passages) -> None:
        self.members = [_Member(start_s) for start_s in starts_s]
        self._group, self._passage = meeting[0].exchange.group, passage
        self._arrivals_s: defaultdict[tuple[int, int, int], deque[float]] = defaultdict(deque)
        self._blocked: dict[tuple[int, int, int], tuple[int, Lane, Put | Take | None, float]] = {}
        self._ready = deque(
            (side.member, lane, next(lane, None), start_s)
            for side, start_s in zip(meeting, starts_s, strict=True)
            for lane in side.exchange.lanes(side.member, mtu)
        )
        while self._ready:
            self._move(*self._ready.popleft())
        for member in self.members:
            if member.receiving_s:
                member.end_s = max(member.end_s, member.first_sent_s + member.receiving_s)

    def _move(self, member: int, lane: Lane, move: Put | Take | None, at_s: float) -> None:
        while move is not None:
            if isinstance(move, Put):
                self._put(member, move, at_s)
            elif arrivals_s := self._arrivals_s[move.member, member, move.channel]:
                at_s = max(at_s, arrivals_s.popleft())
            else:
                self._blocked[move.member, member, move.channel] = member, lane, move, at_s
                return
            move = next(lane, None)
        self.members[member].end_s = max(self.members[member].end_s, at_s)

    def _put(self, member: int, put: Put, at_s: float) -> None:
        sender, receiver = self.members[member], self.members[put.member]
        passage = self._passage(self._group[member], self._group[put.member], length(put.span))
        begin_s = max(at_s, sender.free_s.get((put.member, put.channel), 0.0))
        sender.free_s[put.member, put.channel] = begin_s + passage.sending_s
        arrival_s = max(begin_s + passage.sending_s + passage.delay_s, at_s + passage.first_packet_s)
        sender.delivered_s = max(sender.delivered_s, arrival_s + passage.delay_s)
        receiver.first_sent_s = min(receiver.first_sent_s, at_s)
        receiver.receiving_s += passage.receiving_s
        self._arrivals_s[channel := (member, put.member, put.channel)].append(arrival_s)
        if channel in self._blocked:
            self._ready.append(self._blocked.pop(channel))
