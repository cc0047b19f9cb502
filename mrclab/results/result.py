"""result.json, as typed objects."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from mrclab.errors import InputError
from mrclab.inputs.units import format_size, format_time
from mrclab.results.frames import data_frame

if TYPE_CHECKING:
    from pandas import DataFrame

FORMAT = 1


class Record(BaseModel):
    model_config = ConfigDict(populate_by_name=True)

    def plain(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True)

    def row(self) -> dict[str, Any]:
        return {key: value for key, value in self.plain().items() if not isinstance(value, list | dict)}


class FlowResult(Record):
    name: str
    group: str  # the traffic entry that it belongs to
    source: str = Field(alias="from")
    target: str = Field(alias="to")
    bytes: int
    completed: bool
    verified: bool | None  # null for a real program, whose data only it can check
    error: str | None
    start_s: float
    seconds: float
    goodput_bps: float
    # From here on, the flow engine gives null
    packets: int | None
    out_of_order: int | None
    retransmits: int | None
    duplicates: int | None
    trims: int | None
    marks: int | None
    losses: int | None
    timeouts: int | None
    evictions: int | None
    restorations: int | None
    probes: int | None
    paths_used: int | None
    bytes_per_plane: list[int] | None
    plane_imbalance: float | None  # the largest departure of a plane's bytes from the mean, as a share of it
    resent_share: float | None
    slowdown: float | None = None  # its time, over the least that it needs on an idle fabric
    local: bool = False  # it took the modelled link within a node, and so had no packets
    rate_bps: float | None = None  # that its sender held it to
    asked_bytes: int | None = None  # the size of a plain write. `bytes` is what arrived

    @property
    def first_copies(self) -> int:
        """Of its packets: those that were not resends."""
        return (self.packets or 0) - (self.retransmits or 0)

    @property
    def is_sound(self) -> bool:
        """It completed, and no wrong byte was seen."""
        return self.completed and self.verified is not False

    @property
    def verdict(self) -> str:
        if self.is_sound:
            return "verified" if self.verified else "delivered"
        return self.error or "WRONG DATA"


class ForeignResult(Record):
    """A connection to an agentless host. It is no flow, since only our end of it can be asked."""

    name: str
    host: str
    peer: str  # the agentless one
    qpn: int
    peer_qpn: int
    error: str | None
    # Of the peer's writes
    received_bytes: int
    out_of_order: int
    duplicates: int
    # Of the host's own
    written_bytes: int  # in writes that the peer acknowledged
    packets: int
    retransmits: int
    trims: int
    evictions: int

    def __str__(self) -> str:
        facts = []
        if self.received_bytes:
            facts.append(f"{self.peer} wrote {format_size(self.received_bytes)} to {self.host}")
        if self.packets:
            facts.append(
                f"{self.host} wrote {format_size(self.written_bytes)} that {self.peer} acknowledged "
                f"(packets: {self.packets:,} sent, {self.retransmits:,} resent, {self.trims:,} trimmed)"
            )
        text = ", and ".join(facts) or f"no data passed between {self.host} and {self.peer}"
        return f"{text}; then the queue pair failed: {self.error}" if self.error else text


class SlowdownBin(Record):
    up_to_bytes: int
    flows: int
    p50: float | None  # null if it falls on a flow that never completed
    p99: float | None


class Latency(Record):
    """Of a sample of the data packets that arrived whole, one way."""

    samples: int
    min_s: float
    p50_s: float
    p99_s: float
    max_s: float


class TrafficResult(Record):
    """The flows of one traffic entry, together."""

    name: str
    flows: int
    bytes: int
    seconds: float
    goodput_bps: float
    slowest_bps: float | None
    fairness: float | None  # Jain's index of their goodputs
    trims: int | None
    evictions: int | None
    bound_bps: float | None = None  # what no transport could beat, if the entry had the fabric to itself
    efficiency: float | None = None  # goodput_bps, over that
    no_bound_reason: str | None = None  # why `efficiency` is null
    shared_with: list[str] = Field(default_factory=list)  # if it is under a half: entries on its links
    transport: str | None = None  # if the run had several
    slowdown_p50: float | None = None
    slowdown_p99: float | None = None
    slowdown_by_size: list[SlowdownBin] = Field(default_factory=list)


class Loss(Record):
    cause: str  # a fault's name, `checkpoints`, or `other traffic`
    how: str  # slowed, redone, restarting or saving
    seconds: float
    gpu_hours: float


class JobResult(Record):
    name: str
    pattern: str
    hosts: list[str]
    completed: bool
    verified: bool | None  # every host had the right data at every step. A model has no data
    error: str | None
    start_s: float
    seconds: float
    step_seconds: list[float]  # a step ends when its last host does
    step_p50_s: float | None
    step_p99_s: float | None
    step_max_s: float | None
    busbw_bps: float | None
    # A step's critical path is its computing and its exposed communication. These are means over the steps.
    compute_s: float | None = None
    exposed_s: float | None = None
    exposed_share: float | None = None
    exposed_by_kind_s: dict[str, float] = Field(default_factory=dict)
    step_exposed_s: dict[str, list[float]] = Field(default_factory=dict)  # by kind, then by step
    # Only from the flow engine
    step_undisturbed_s: float | None = None
    steps_kept: int | None = None  # those that no crash undid
    crashes: int | None = None
    gpu_hours: float | None = None
    gpu_hours_lost: float | None = None
    losses: list[Loss] = Field(default_factory=list)


class ProgramResult(Record):
    name: str
    hosts: list[str]
    commands: dict[str, str]
    exit_statuses: dict[str, int | None]  # by host. A negative one is a signal
    completed: bool  # it exited with status 0 on every host
    error: str | None
    start_s: float
    seconds: float
    step_seconds: list[float]  # if it counts steps
    step_p50_s: float | None
    step_p99_s: float | None
    step_max_s: float | None
    values: dict[str, list[float | None]]  # by name: what its first host to record that name recorded


class FaultResult(Record):
    name: str
    do: str
    target: str
    fault: dict[str, Any]  # as written in the experiment
    start_s: float | None  # null if the run ended first
    end_s: float | None
    packets_hit: int | None
    avoided_after_s: float | None
    reused_after_s: float | None
    # Of all flows together
    goodput_before_bps: float | None
    goodput_during_bps: float | None
    goodput_after_bps: float | None
    goodput_kept: float | None  # during, over before
    goodput_regained: float | None  # after, over before
    last_data_after_s: float | None = None  # from its start to the last data sent into it, avoided or not
    not_avoided_reason: str | None = None  # why `avoided_after_s` is null, though it took data
    no_share_reason: str | None = None  # why `goodput_kept` or `goodput_regained` is null
    outages: int | None = None  # from the flow engine
    data_packets_hit: int | None = None  # of `packets_hit`. The others were probes and answers


class PausedLink(Record):
    source: str = Field(alias="from")
    target: str = Field(alias="to")  # the switch that asked for the pauses
    pauses: int
    paused_s: float


class Deadlock(Record):
    switches: list[str]  # each is paused by the next, and the last by the first
    start_s: float

    def __str__(self) -> str:
        circle = " -> ".join([*self.switches, self.switches[0]])
        return f"PFC deadlock from {format_time(self.start_s)}: each link of {circle} waits for the next"


class PfcResult(Record):
    pauses: int
    paused_links: list[PausedLink]  # the longest paused first
    deadlocks: list[Deadlock]


def _percent(share: float) -> str:
    return f"{100 * share:.{1 if share >= 0.01 else 2}f}%" if share else "0%"


def _range(low: float | None, high: float | None) -> str:
    return "" if low is None or high is None else f" ({_percent(low)} to {_percent(high)})"


class DirectionLoss(Record):
    """Of full frames that crossed a link one way."""

    nodes: list[str]  # from, and to
    loss: float
    loss_low: float
    loss_high: float
    sent: int
    lost: int

    def __str__(self) -> str:
        return f"{_percent(self.loss)}{_range(self.loss_low, self.loss_high)} from {' to '.join(self.nodes)}"


class Finding(Record):
    kind: str  # link, switch, host or plane
    nodes: list[str]  # for a plane, its number
    state: str  # failed, lossy, slow or intermittent
    loss: float  # in each direction, or in the worse if `directions` clearly differ
    sent: int  # the probes that it explains
    lost: int
    loss_low: float | None = None  # the true loss lies between these 19 times in 20
    loss_high: float | None = None
    directions: list[DirectionLoss] = Field(default_factory=list)  # if each could be measured alone
    full_frames: bool = False  # whether the probes were as long as data frames

    def __str__(self) -> str:
        name, probes = f"{self.kind} {'-'.join(self.nodes)}", f"{self.lost:,} of {self.sent:,} probes"
        if self.state == "failed":
            return f"{name} has failed: {probes} {'from' if self.kind == 'host' else 'through'} it were lost"
        if self.state == "slow":
            return f"{name} is far slower than it should be: probes queued for it, and {probes} were lost or late"
        if self.state == "intermittent":
            return f"{name} lost {probes}, and then none: its fault has ended, or comes and goes"
        if self.directions:
            loss = f"full frames: {', and '.join(map(str, self.directions))}"
        else:
            size = "full frames" if self.full_frames else "small frames"
            share = _percent(self.loss) + _range(self.loss_low, self.loss_high)
            loss = f"{share} of {size} each way, if both ways lose alike"
        sure = ". Ranges are 95% confidence intervals" * (self.loss_low is not None)
        return f"{name} loses {loss}. It lost {probes}{sure}"


class HealthResult(Record):
    """What one round of the hosts' probes says of the fabric."""

    start_s: float
    end_s: float
    sent: int
    lost: int
    links: int
    links_probed: int
    findings: list[Finding]
    frames: int = 0  # the full frames sent across each working link

    def sentences(self) -> list[str]:
        found = [f"{finding}." for finding in self.findings]
        unseen = [f"{self.links - self.links_probed:,} links lie where no agent's probes can reach."]
        answered = self.sent - self.lost
        well = f"no fault found: {answered:,} of {self.sent:,} probes came back over {self.links_probed:,} links."
        if self.frames:
            least = _percent(1 - 0.05 ** (1 / self.frames))  # it loses none of them once in 20 checks
            well += f" A link that loses under {least} of full frames may go unseen."
        else:
            well += " All were small, so bit errors may go unseen."
        return (found or [well]) + unseen * (self.links_probed < self.links)


class Metric(Record):
    """Of the values that plug-ins recorded under one name."""

    count: int
    mean: float
    min: float
    max: float


class ModelCheck(Record):
    case: str
    packets_s: float
    model_s: float
    error: float


class ModelResult(Record):
    """Only the flow engine's results have this."""

    error: float | None  # the largest among the checks
    checks: list[ModelCheck]
    constants: dict[str, float | None]

    def __str__(self) -> str:
        text = "These figures are a model's: fluids, with constants measured from packets."
        if self.error is None:
            return text
        return (
            f"{text} On {len(self.checks)} other small cases, it was within {self.error:.1%} of their time. "
            "Other traffic and faults can be much further off: see docs/flow.md."
        )


class Check(BaseModel):
    """One of an experiment's `expect` limits, and whether the run kept to it."""

    key: str
    met: bool
    expected: str
    found: str


class Result(Record):
    format: int = FORMAT
    version: str
    name: str
    engine: str
    switch: str
    transport: str
    transports: list[str] = Field(
        default_factory=list
    )  # if its entries used several: each, with its settings
    seed: int
    compiler: str
    accelerated: bool = False
    p4_hash: str
    plugin_hashes: dict[str, str]
    base_rtt_s: float
    host_rate_bps: float
    seconds: float
    error: str | None  # why the run ended early
    valid: bool
    invalid_reason: str | None
    table_writes_after_boot: int | None
    port_rate_writes: int | None  # by slow faults: the physical layer telling P4, not routing
    switch_reboots: int
    metrics: dict[str, Metric]
    flows: list[FlowResult]
    traffic: list[TrafficResult]
    jobs: list[JobResult]
    programs: list[ProgramResult] = Field(default_factory=list)
    foreign: list[ForeignResult] = Field(default_factory=list)
    faults: list[FaultResult]
    model: ModelResult | None = None
    latency: Latency | None = None
    pfc: PfcResult | None = None  # null without PFC
    health: list[HealthResult] = Field(default_factory=list)
    switch_counters: dict[str, int]  # packets, over all switches
    host_counters: dict[str, int]  # frames thrown away, over all hosts
    warnings: list[str]
    checks: list[Check] = Field(default_factory=list)

    @property
    def carried_by(self) -> str:
        return " and ".join(self.transports) or self.transport

    @property
    def stepped(self) -> list[JobResult | ProgramResult]:
        """The jobs, and the programs that count steps."""
        return [*self.jobs, *(program for program in self.programs if program.step_seconds)]

    @property
    def failure(self) -> str | None:
        """Why the run, a program or a transfer failed."""
        programs = (program.error for program in self.programs if program.error)
        flows = (f"{flow.name}: {flow.error or 'wrong data'}" for flow in self.flows if not flow.is_sound)
        foreign = (f"{each.name}: {each.error}" for each in self.foreign if each.error)
        jobs = (f"{job.name}: {job.error}" for job in self.jobs if job.error)
        failure = self.error or next(chain(programs, flows, foreign, jobs), None)
        if failure and self.pfc and self.pfc.deadlocks:
            return f"{self.pfc.deadlocks[0]}. Then {failure}"
        return failure

    @property
    def passed(self) -> bool:
        """Every transfer and program completed, with the right bytes, and every expectation was met."""
        return self.failure is None and all(check.met for check in self.checks)

    def tables(self) -> dict[str, list[dict[str, Any]]]:
        """By name, those that have rows. A row has the single values of a record."""
        records: dict[str, Sequence[Record]] = {
            "flows": self.flows,
            "traffic": self.traffic,
            "jobs": self.jobs,
            "programs": self.programs,
            "foreign": self.foreign,
            "faults": self.faults,
            "pauses": self.pfc.paused_links if self.pfc else [],
        }
        tables = {name: [each.row() for each in some] for name, some in records.items()}
        tables["losses"] = [{"job": job.name} | each.row() for job in self.jobs for each in job.losses]
        tables["step_times"] = [
            {"job": job.name, "step": step, "seconds": seconds}
            for job in self.stepped
            for step, seconds in enumerate(job.step_seconds, 1)
        ]
        return {name: rows for name, rows in tables.items() if rows}

    def frame(self, table: str = "flows") -> "DataFrame":
        """One of its `tables`, for pandas."""
        return data_frame(self.tables(), table)

    def _repr_html_(self) -> str:
        from mrclab.report.notebook import result_html

        return result_html(self)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        path = Path(folder) / "result.json"
        try:
            return cls.model_validate_json(path.read_bytes())
        except OSError as error:
            raise InputError(f"{path}: cannot read it: {error.strerror}. Give a run's folder.") from None
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            raise InputError(f"{path}: not a result of format {FORMAT}: {place}: {first['msg']}.") from None


def result_keys() -> list[str]:
    """The name of every figure, at any depth."""
    fields = (each for record in Record.__subclasses__() for each in record.model_fields.items())
    return sorted({field.alias or name for name, field in fields})
