"""Cloning, multicast, resubmission and recirculation: whatever sends a packet through a stage again.

A packet here is its frame as received, and the list of the generated code's variables.
"""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from typing import NamedTuple

from mrclab.switch.schema import DROP_PORT, PRIORITY_QUEUES

# BMv2 would loop for ever on a packet that always recirculates. Here what is left of it is dropped.
MAX_PASSES = 10_000

Packet = list[int]
Stage = Callable[[bytes, int, Packet], Packet]
Output = tuple[int, int, bytes]  # a port, a priority and a frame
# Runs egress. It takes the time in ticks, and the depth of the packet's queue as it joined and as it left.
Leave = Callable[[int, int, int], Sequence["Outcome"]]
Unfinished = tuple[int, Leave]  # a packet that is yet to go through egress, with its length so far
Outcome = tuple[int, int, bytes | Unfinished]


class Replica(NamedTuple):
    port: int
    instance: int = 0


class Instance(IntEnum):
    """The values of standard_metadata.instance_type."""

    NORMAL = 0
    INGRESS_CLONE = 1
    EGRESS_CLONE = 2
    RECIRCULATED = 4
    REPLICATED = 5
    RESUBMITTED = 6


@dataclass(frozen=True)
class Slots:
    """Where things are in a packet's list: metadata first, requests to the target last."""

    blank: Packet
    metadata: int  # how many
    requests: int  # the first
    field_lists: dict[int, list[int]]
    multicast_group: int | None
    replica_id: int | None
    priority: int | None
    ingress_port: int
    packet_length: int
    instance_type: int
    egress_spec: int
    length: int
    edited_length: int
    arrival_port: int
    out_port: int
    queue_priority: int
    truncate_at: int
    clone_session: int
    clone_list: int
    resubmit_list: int
    recirculate_list: int


@dataclass
class Replicator:
    slots: Slots
    multicast_groups: Mapping[int, Sequence[Replica]]
    clone_sessions: Mapping[int, Sequence[Replica]]
    parse: Stage
    ingress: Stage
    egress: Callable[[bytes, int, Packet, int, int, int], Packet]
    deparse: Callable[[bytes, int, Packet], bytes]

    def after_ingress(self, frame: bytes, now: int, packet: Packet) -> list[Outcome]:
        journey = _Journey(self, now)
        journey.leave_ingress(frame, packet)
        return journey.finish()

    def after_egress(self, frame: bytes, now: int, packet: Packet) -> list[Outcome]:
        journey = _Journey(self, now)
        journey.leave_egress(frame, packet)
        return journey.finish()


class _Journey:
    """Everything that comes of one received frame."""

    def __init__(self, switch: Replicator, now: int) -> None:
        self.switch = switch
        self.at = switch.slots
        self.now = now
        self.passes_left = MAX_PASSES
        self.arriving: deque[tuple[bytes, Packet]] = deque()  # for ingress again
        self.outcomes: list[Outcome] = []

    def finish(self) -> list[Outcome]:
        """As far as it can go now."""
        switch, now = self.switch, self.now
        while self.arriving:
            frame, packet = self.arriving.popleft()
            self.leave_ingress(frame, switch.ingress(frame, now, switch.parse(frame, now, packet)))
        outcomes, self.outcomes = self.outcomes, []
        return outcomes

    def _leave_queue(
        self, frame: bytes, packet: Packet, joined_at: int, now: int, joined_depth: int, depth: int
    ) -> list[Outcome]:
        self.now = now
        self.leave_egress(frame, self.switch.egress(frame, joined_at, packet, now, joined_depth, depth))
        return self.finish()

    def _may_pass(self) -> bool:
        self.passes_left -= 1
        return self.passes_left >= 0

    def leave_ingress(self, frame: bytes, packet: Packet) -> None:
        at = self.at
        if replicas := self.switch.clone_sessions.get(packet[at.clone_session]):
            clone = self._unparsed(frame, packet)
            clone[at.ingress_port] = packet[at.arrival_port]
            clone = self.switch.parse(frame, self.now, clone)
            self._keep_only(packet[at.clone_list], packet, clone, Instance.INGRESS_CLONE)
            self._replicate(frame, clone, replicas)
        packet[at.clone_session] = -1
        if packet[at.resubmit_list]:
            self._start_again(frame, packet, packet[at.resubmit_list], Instance.RESUBMITTED)
        elif at.multicast_group is not None and packet[at.multicast_group]:
            packet[at.instance_type] = Instance.REPLICATED.value
            self._replicate(frame, packet, self.switch.multicast_groups.get(packet[at.multicast_group], ()))
        elif packet[at.egress_spec] != DROP_PORT:
            packet[at.instance_type] = Instance.NORMAL.value
            self._enqueue(frame, packet, packet[at.egress_spec])

    def leave_egress(self, frame: bytes, packet: Packet) -> None:
        at = self.at
        if replicas := self.switch.clone_sessions.get(packet[at.clone_session]):
            clone = list(packet)
            self._keep_only(packet[at.clone_list], packet, clone, Instance.EGRESS_CLONE)
            self._replicate(frame, clone, replicas)
        if packet[at.egress_spec] == DROP_PORT:
            return
        frame = self.switch.deparse(frame, self.now, packet)
        if packet[at.recirculate_list]:
            self._start_again(frame, packet, packet[at.recirculate_list], Instance.RECIRCULATED)
        else:
            self.outcomes.append(
                (packet[at.out_port], packet[at.queue_priority], frame[: packet[at.truncate_at]])
            )

    def _unparsed(self, frame: bytes, original: Packet) -> Packet:
        packet = list(self.at.blank)
        packet[self.at.length] = packet[self.at.edited_length] = len(frame)
        packet[self.at.arrival_port] = original[self.at.arrival_port]
        return packet

    def _keep_only(self, field_list: int, original: Packet, copy: Packet, instance: Instance) -> None:
        """Clears the copy's metadata, but for the fields that the program asked to preserve."""
        copy[: self.at.metadata] = self.at.blank[: self.at.metadata]
        for slot in self.at.field_lists[field_list]:
            copy[slot] = original[slot]
        copy[self.at.instance_type] = instance.value

    def _start_again(self, frame: bytes, original: Packet, field_list: int, instance: Instance) -> None:
        packet = self._unparsed(frame, original)
        self._keep_only(field_list, original, packet, instance)
        packet[self.at.packet_length] = len(frame)
        if self._may_pass():
            self.arriving.append((frame, packet))

    def _replicate(self, frame: bytes, packet: Packet, replicas: Sequence[Replica]) -> None:
        at = self.at
        for replica in replicas:
            copy = packet[: at.requests] + at.blank[at.requests :]
            if at.replica_id is not None:
                copy[at.replica_id] = replica.instance
            self._enqueue(frame, copy, replica.port)

    def _enqueue(self, frame: bytes, packet: Packet, port: int) -> None:
        at = self.at
        packet[at.out_port] = port
        packet[at.queue_priority] = 0 if at.priority is None else packet[at.priority]
        if packet[at.queue_priority] < PRIORITY_QUEUES and self._may_pass():
            size = min(packet[at.edited_length], packet[at.truncate_at])
            leave = partial(self._leave_queue, frame, packet, self.now)
            self.outcomes.append((port, packet[at.queue_priority], (size, leave)))
