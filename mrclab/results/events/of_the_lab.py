"""The events that the lab itself logs. A default is for logs that were written before its key was."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any

from mrclab.results.events.base import OPTIONAL, Event


@dataclass
class RunStarted(Event):
    kind = "run"
    version: str
    name: str
    engine: str
    switch: str
    transport: str
    seed: int
    compiler: str
    p4_hash: str
    plugin_hashes: dict[str, str]
    topology: dict[str, Any]
    planes: int
    base_rtt_s: float
    sample_s: float
    host_rate_bps: float
    source_routed: bool | None = field(
        default=None, metadata=OPTIONAL
    )  # left out where the transport's name says it
    # If it has several: each one's label, and whether that one is source-routed.
    transports: dict[str, bool] | None = field(default=None, metadata=OPTIONAL)
    accelerated: bool = False  # whether the compiled modules ran
    left_to_python: str | None = field(default=None, metadata=OPTIONAL)  # of the P4 program, even so

    @property
    def evs_name_paths(self) -> bool:
        """For any of its transports."""
        if self.transports:
            return any(self.transports.values())
        return self.transport == "mrc" if self.source_routed is None else self.source_routed

    def has_no_routes(self, flow: "FlowPlanned") -> bool:
        """Whether its EVs name no paths, though those of the run's other flows may."""
        return bool(flow.local or (self.transports and not self.transports[flow.transport or self.transport]))

    @property
    def is_model(self) -> bool:
        return self.engine == "flow"

    @property
    def has_link_delays(self) -> bool:
        """Mininet's links have none."""
        return self.engine != "mininet"


@dataclass
class Warned(Event):
    kind = "warning"
    text: str


@dataclass
class RunEnded(Event):
    kind = "end"
    error: str | None
    invalid_reason: str | None
    table_writes_after_boot: int | None


# Traffic


@dataclass
class FlowEvent(Event):
    flow: str
    group: str
    source: str
    target: str


@dataclass
class FlowPlanned(FlowEvent):
    kind = "flow"
    at_s: float
    size: int | None = None
    local: bool | None = field(default=None, metadata=OPTIONAL)  # true if it stays within a node
    rate_bps: float | None = field(default=None, metadata=OPTIONAL)  # if it is held to one
    transport: str | None = field(default=None, metadata=OPTIONAL)  # its label, if the run has several


@dataclass(kw_only=True)
class FlowEnded(FlowEvent):
    """With the counts of both its ends."""

    kind = "flow_end"
    start_s: float
    end_s: float
    link_rate_bps: float = inf
    error: str | None
    verified: bool | None
    packets: int = 0
    retransmits: int = 0
    trims: int = 0
    marks: int = 0
    losses: int = 0
    timeouts: int = 0
    evictions: int = 0
    restorations: int = 0
    probes: int = 0
    out_of_order: int = 0
    duplicates: int = 0
    bytes_per_plane: list[int]
    packets_per_ev: list[int]
    local_bytes: int | None = field(default=None, metadata=OPTIONAL)  # if it stayed within a node
    rate_bps: float | None = field(default=None, metadata=OPTIONAL)


@dataclass
class ForeignCounted(Event):
    """What our end has counted of a connection to an agentless host."""

    kind = "foreign"
    name: str
    host: str
    peer: str
    qpn: int
    peer_qpn: int
    error: str | None
    received_bytes: int
    out_of_order: int
    duplicates: int
    written_bytes: int
    packets: int
    retransmits: int
    trims: int
    evictions: int


@dataclass
class Placement(Event):
    """Where a flow's first packets landed, in the order that they came."""

    kind = "placement"
    flow: str
    offsets: list[int]


@dataclass
class TriggersSet(Event):
    kind = "triggers"
    group: str
    matrix: str
    flows: list[str]  # in the matrix's order


@dataclass
class JobPlanned(Event):
    kind = "job"
    name: str
    pattern: str
    hosts: Sequence[str]
    size: int
    steps: int
    compute_s: float
    overlap: bool
    microbatches: int
    seed: int
    job: str
    at_s: float
    pair_bytes: int  # the most that one host sends to one other in a step
    host_rate_bps: float = inf
    bus_bytes: int | None = None  # what one host sends in a step, as NCCL's tests count it
    silent_s: float | None = None  # the part of a step in which no host communicates

    def __post_init__(self) -> None:
        if self.bus_bytes is None:
            self.bus_bytes = self.pair_bytes * (len(self.hosts) - 1 if self.pattern == "alltoall" else 1)
            self.silent_s = 0.0 if self.overlap or self.pattern == "pipeline" else self.compute_s


@dataclass
class JobEnded(Event):
    kind = "job_end"
    job: str
    end_s: float
    error: str | None
    verified: bool
    least_s: float | None = None  # that its dependencies allow, if it finished
    critical_s: dict[str, list[float]] = field(default_factory=dict)  # by kind of operation, then by step


@dataclass
class ProgramPlanned(Event):
    kind = "program"
    job: str
    commands: dict[str, str]  # by host, in the order of their ranks
    at_s: float


@dataclass
class ProgramEnded(Event):
    kind = "program_end"
    job: str
    error: str | None


# Faults


@dataclass
class FaultPlanned(Event):
    kind = "fault"
    fault: str
    target: str
    spec: dict[str, Any]  # its entry in the experiment


@dataclass
class FaultEdge(Event):
    fault: str
    link: list[str] | None = field(
        default=None, metadata=OPTIONAL
    )  # of a fault that strikes its links one at a time

    @property
    def outage(self) -> tuple[str, ...]:
        """The same for the start of an outage and for its end."""
        return self.fault, *(self.link or ())


@dataclass
class FaultOn(FaultEdge):
    kind = "fault_on"


@dataclass
class FaultOff(FaultEdge):
    kind = "fault_off"


@dataclass
class FaultEffect(Event):
    """What was seen of it on the wire."""

    kind = "fault_effect"
    fault: str
    start_s: float | None = None
    end_s: float | None = None
    packets_hit: int | None = None
    avoided_after_s: float | None = None
    data_hits: list[dict[str, Any]] = field(default_factory=list)
    reused_after_s: float | None = None
    data_packets_hit: int | None = field(default=None, metadata=OPTIONAL)


@dataclass
class HealthChecked(Event):
    kind = "health"
    start_s: float
    end_s: float
    sent: int
    lost: int
    links: int
    links_probed: int
    findings: list[dict[str, Any]]
    frames: int = 0


# The fabric


@dataclass
class LinksSampled(Event):
    """For each link, and then its reverse."""

    kind = "links"
    since_s: float
    bytes: list[int]
    queued: list[int]


@dataclass
class LatencySampled(Event):
    kind = "latency"
    seconds: list[float]  # of a sample of data packets, the shortest first


@dataclass
class PausesCounted(Event):
    kind = "pauses"
    links: list[dict[str, Any]]  # each direction that PFC has paused, since boot


@dataclass
class Deadlocked(Event):
    kind = "deadlock"
    switches: list[str]  # each is paused by the next, and the last by the first
    stuck_for_s: float


@dataclass
class Converged(Event):
    kind = "converged"
    links_down: int
    writes: int


@dataclass
class PortRateSet(Event):
    kind = "port_rate"
    node: str
    port: int
    rate_bps: float


@dataclass
class SwitchBooted(Event):
    kind = "switch_boot"
    node: str


@dataclass
class SwitchCounted(Event):
    kind = "switch_counters"
    node: str
    boot: int
    packets: dict[str, dict[Any, int]]  # by counter, then by index, or by entry if it is direct


@dataclass
class HostCounted(Event):
    kind = "host_counters"
    node: str
    frames: dict[str, int]  # thrown away, by reason
