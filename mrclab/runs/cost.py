"""What a run will take in time and memory: the things that it makes and does, each at its price.

`benchmarks/estimates.py` holds the prices against real runs.
"""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from math import ceil, inf, log2, sqrt
from statistics import fmean, median
from typing import NamedTuple

from mrclab.acceleration.loader import is_accelerated
from mrclab.fabric import health
from mrclab.hosts.local import PIECE_BYTES
from mrclab.hosts.metaroce.packets import MAX_FLOWS
from mrclab.hosts.metaroce.transport import MetaRoce
from mrclab.hosts.mrc.settings import Settings as MrcSettings
from mrclab.hosts.nic import base_rtt_s
from mrclab.hosts.roce.settings import WINDOW_BDPS, read_settings
from mrclab.hosts.roce.transport import Roce
from mrclab.hosts.transport import SAMPLE_RTTS, transport_class
from mrclab.runs.demand import Demand
from mrclab.runs.health import usual_frames
from mrclab.runs.lab import Lab
from mrclab.runs.loads import FIGURES_PER_DOUBLING, MAX_SAMPLES_PER_DOUBLING
from mrclab.spec.experiment import Experiment


class Price(NamedTuple):
    seconds: float  # of CPU, on a machine where `_yardstick_s` takes YARDSTICK_S
    bytes: float  # held at the run's peak


YARDSTICK_S = 0.004
PRICES = {
    "process": Price(0.6, 49e6),
    "report": Price(1.4, 49e6),
    "link": Price(110e-6, 4500),
    "connection": Price(500e-6, 10e3),
    "MRC connection": Price(300e-6, 24e3),  # on top of that
    "MRC path": Price(4.5e-6, 390),  # of one connection
    "RoCE QP": Price(33e-6, 5300),
    "MetaRoCE flow": Price(13e-6, 800),
    "MRC packet": Price(42e-6, 0),
    "trimmed packet": Price(210e-6, 0),  # with its NACK, their hops, and the wait before it goes again
    "RoCE packet": Price(15e-6, 0),
    "MetaRoCE packet": Price(60e-6, 0),
    "hop": Price(4.5e-6, 0),  # one packet through one switch
    "byte in flight": Price(0.45e-9, 1.05),
    "scanned flow": Price(
        0.15e-6, 0
    ),  # each packet of MetaRoCE's first window looks through its port's flows
    "local piece": Price(25e-6, 0),
    "local byte": Price(0.15e-9, 0),
    "operation": Price(20e-6, 700),  # of a job's graph
    "operation run": Price(20e-6, 24),
    "message": Price(25e-6, 0),
    "tensor byte": Price(0, 1.2),
    "summed byte": Price(2e-9, 0),
    "outage": Price(650e-6, 8400),  # of one link, in a flap or a storm
    "rerouted entry": Price(6e-6, 0),
    "logged event": Price(160e-6, 600),
    "link sample": Price(6e-6, 100),
    "compiled module": Price(3.0, 0),
    "modelled wire": Price(0.1e-6, 50),
    "modelled pair": Price(3e-6, 400),
    "Mininet": Price(0.9, 45e6),
    "Mininet host": Price(0.06, 11e6),
    "Mininet link": Price(0.012, 0),
    "embedded switch": Price(0.01, 1e6),
    "bmv2 switch": Price(0.035, 21e6),
}

MOVING = (" packet", "hop", "byte in flight", "scanned flow")
ACCELERATION = 4  # of those items, by the compiled modules
SAMPLED_PAIRS = 16  # of each entry, whose paths stand for the rest
ENTRIES_PER_LINK = 6  # about so many table entries, which routing reads again after each change


@dataclass(frozen=True)
class Cost:
    """Of `mrclab run`, from its start to its end, on this machine when it is otherwise idle."""

    counts: Mapping[str, float]  # by the keys of PRICES
    real_time_s: float = 0.0  # how long Mininet waits for the traffic

    @property
    def seconds(self) -> float:
        gain = ACCELERATION if is_accelerated() else 1
        cpu_s = sum(
            count * PRICES[item].seconds / (gain if item.endswith(MOVING) else 1)
            for item, count in self.counts.items()
        )
        # So short a measure swings twice as far as a whole run does, so it counts for half.
        return cpu_s * sqrt(_yardstick_s() / YARDSTICK_S) + self.real_time_s

    @property
    def memory_bytes(self) -> float:
        return sum(count * PRICES[item].bytes for item, count in self.counts.items())


def estimate(experiment: Experiment, demands: Sequence[Demand], lab: Lab, report: bool = True) -> Cost:
    """`report` is whether the run ends by writing its page."""
    tally = _Tally(experiment, lab)
    for demand in demands:
        tally.add_traffic(demand)
    end_s = min(max([tally.end_s, *experiment.health]), experiment.timeout or inf)
    tally.add_fabric(end_s)
    tally.add_faults(end_s)
    tally.counts["report"] = report
    if not lab.traits.real_time:
        return Cost(dict(tally.counts))
    # Packets move while real time passes, and wait in the kernel.
    return Cost({item: count for item, count in tally.counts.items() if not item.endswith(MOVING)}, end_s)


class _Tally:
    def __init__(self, experiment: Experiment, lab: Lab) -> None:
        self.counts: defaultdict[str, float] = defaultdict(float)
        self.end_s = 0.0  # of the traffic
        self._experiment, self._lab, self._fabric = experiment, lab, lab.fabric
        self._rtt_s = base_rtt_s(lab.fabric, lab.traits.real_time)
        self._host_bdp_bytes = lab.fabric.host_rate_bps(lab.fabric.fastest_host) / 8 * self._rtt_s

    def add_fabric(self, end_s: float) -> None:
        counts, fabric = self.counts, self._fabric
        links = len(fabric.links)
        counts["process"], counts["link"] = 1, links
        samples = 2 * links * (2 + end_s / (SAMPLE_RTTS * self._rtt_s))
        # `LoadSampler` halves its pace each time that it has taken this many.
        steady = min(max(FIGURES_PER_DOUBLING / 2, 4 * links), 2 * links * MAX_SAMPLES_PER_DOUBLING)
        counts["link sample"] = steady * log2(1 + samples / steady)
        if self._experiment.health:
            paths = [path for own in health.probe_paths(fabric).values() for path in own]
            probes = len(self._experiment.health) * health.ROUNDS
            counts["hop"] += probes * sum(len(path.switches) + 1 for path in paths)
            frames = self._experiment.health_frames
            frames = usual_frames(fabric, self._lab.traits.real_time) if frames is None else frames
            counts["hop"] += len(self._experiment.health) * frames * 2 * links
        if not self._lab.traits.one_process:
            counts["Mininet"], counts["Mininet host"], counts["Mininet link"] = 1, len(fabric.hosts), links
            counts[f"{self._lab.switch_name} switch"] = len(fabric.switches)

    def add_traffic(self, demand: Demand) -> None:
        counts = self.counts
        self.end_s = max(self.end_s, demand.end_s)
        counts["connection"] += len(demand.local)
        for each in demand.local:
            pieces = max(each.bytes / PIECE_BYTES, each.messages)
            counts["local byte"] += each.bytes
            counts["local piece"] += pieces
            counts["logged event"] += min(pieces, 1 + demand.end_s / (SAMPLE_RTTS * self._rtt_s))
        if demand.pairs:
            self._add_packets(demand)
        if job := demand.job:
            work = job.work
            counts["operation"] += len(work.order)
            counts["operation run"] += job.steps * len(work.order)
            counts["message"] += job.steps * sum(volume.messages for volume in work.volumes.values())
            if work.holds_tensors:
                counts["tensor byte"] += work.tensor_bytes
                counts["summed byte"] += job.steps * work.tensor_bytes

    def _add_packets(self, demand: Demand) -> None:
        counts, fabric, connections = self.counts, self._fabric, len(demand.pairs)
        sampled = [fabric.paths(*pair) for pair in demand.pairs[:: ceil(connections / SAMPLED_PAIRS)]]
        left_s = (self._experiment.timeout or inf) - demand.entry.at
        packets = demand.packets * min(left_s / demand.busy_s, 1) if demand.busy_s else 0
        planes_used, window_bdps, most_packets = 1.0, 1.0, inf
        spec = demand.entry.transport or self._experiment.first_transport
        if issubclass(transport_class(spec), Roce):
            name, qps = "RoCE", read_settings(spec, fabric).qps
            counts["RoCE QP"] += connections * qps
            planes_used, window_bdps = min(qps * demand.sharing / len(fabric.planes), 1), WINDOW_BDPS
            packets *= planes_used if demand.is_stream else 1
            packets = max(packets, connections * demand.messages_each * qps)  # each QP has the immediate
        elif issubclass(transport_class(spec), MetaRoce):
            name = "MetaRoCE"
            window_packets = self._host_bdp_bytes / fabric.frame_bytes
            first_packets = min(demand.packets_each, window_packets)
            flows = min(demand.packets_each, window_packets / 2, MAX_FLOWS)
            counts["MetaRoCE flow"] += connections * flows
            counts["scanned flow"] += connections * first_packets * flows / len(fabric.planes)
        else:
            name, most_packets = "MRC", connections * MrcSettings().psn_window
            counts["MRC connection"] += connections
            counts["MRC path"] += connections * fmean(map(len, sampled))

        flying_bytes, overflowing_bytes = self._first_windows(demand, planes_used, window_bdps, most_packets)
        overflowing = overflowing_bytes / fabric.frame_bytes
        if name == "MRC" and overflowing:
            counts["trimmed packet"] += overflowing + packets * _trims_per_packet(demand)
        else:
            packets += overflowing
        counts["connection"] += connections
        counts[f"{name} packet"] += packets
        counts["hop"] += packets * fmean(len(paths[0].switches) for paths in sampled)
        counts["byte in flight"] += flying_bytes
        busy_s = demand.busy_s if demand.is_stream else demand.busy_s / planes_used
        self.end_s = max(self.end_s, demand.end_s - demand.busy_s + busy_s)
        alone_rtts = demand.packets_each * fabric.frame_bytes / self._host_bdp_bytes / planes_used
        lifetime_rtts = min(busy_s / self._rtt_s, demand.sharing * alone_rtts)
        samples = connections * (1 + lifetime_rtts / SAMPLE_RTTS)
        counts["logged event"] += 2 * min(packets, samples + connections * demand.messages_each / 2)

    def _first_windows(
        self, demand: Demand, planes_used: float, window_bdps: float, most_packets: float
    ) -> tuple[float, float]:
        """The bytes that the fabric holds when all senders start at once, and those that it has no room for."""
        fabric = self._fabric
        senders, receivers = (len(set(ends)) for ends in zip(*demand.pairs, strict=True))
        at_once = min(demand.packets / max(demand.messages_each, 1), most_packets) * fabric.frame_bytes
        # Data is on the wire for the first half of its round trip.
        on_wires = min(at_once, senders * planes_used * self._host_bdp_bytes / 2)
        offered = min(at_once, senders * planes_used * self._host_bdp_bytes * window_bdps)
        excess = offered * max(1 - receivers / senders, 0)
        queued = min(excess, receivers * len(fabric.planes) * fabric.queue_limit)
        return min(on_wires + queued, at_once), excess - queued

    def add_faults(self, end_s: float) -> None:
        fabric = self._fabric
        for fault in self._experiment.faults:
            if periods := fault.periods(end_s):
                links = 1 if fault.picks_links else ceil(len(fault.wires(fabric)) / 2)
                self.counts["outage"] += periods * links
                if self._lab.transports.needs_routing:
                    planes = min(links, len(fabric.planes))
                    entries = planes * ENTRIES_PER_LINK * len(fabric.links) / len(fabric.planes)
                    self.counts["rerouted entry"] += 2 * periods * entries


def _trims_per_packet(demand: Demand) -> float:
    """In a steady incast. As measured: none from 3 senders, and a quarter more each time that they double."""
    return max(log2(demand.sharing / 3) / 4, 0)


@cache
def _yardstick_s() -> float:
    """The CPU time of a little plain Python, which says how fast this machine is."""

    def once() -> float:
        began_s, table = time.thread_time(), {}
        for number in range(20_000):
            table[number % 997] = (number.to_bytes(4) + b"frame", [number * 0.5])
        return time.thread_time() - began_s

    return median(once() for _ in range(9)) or YARDSTICK_S  # on Windows the clock is too coarse
