"""The small experiments from which the model's constants come, and those on which it is then checked.

Their fabric has the real one's planes, link rate, delays and queues. Sizes count in what a sender has in
flight, and times in round trips.
"""

from math import log
from typing import Any

from mrclab.engines.flow.constants import OVERHEAD_PACKETS, Place, Reach
from mrclab.errors import InputError
from mrclab.fabric.clos import HostsOnly
from mrclab.fabric.topology import Topology
from mrclab.faults.plant import Loss
from mrclab.hosts.transport import transport_class
from mrclab.inputs.units import exact_time
from mrclab.runs.fluid.bench import carrier_of
from mrclab.spec.experiment import Experiment

Case = dict[str, Any]

LINK_KEYS = ("planes", "link_rate", "link_delay", "nic_latency", "switch_latency", "mtu", "dscp")
QUEUE_KEYS = ("queue_limit", "buffer", "trimming", "ecn", "ecn_min", "ecn_max", "ecn_chance")
LEAST_PACKETS_IN_FLIGHT, MOST_PACKETS_IN_FLIGHT = 32, 20_000
WIDE_PACKETS = 2048  # in flight over all senders
CONVERGENCE_RTTS = 30  # shorter than usual, so that the runs are. The model waits for the real one
FAULT_AT_RTTS, FAULT_RTTS = 20, 50
PATIENCE_TIMEOUT_S = 1e5
BRIEF_RTTS = 0.125, 0.5, 2, 8  # the lengths at which shorter cuts are measured
BRIEF_EVERY_RTTS = 25.3
UPLINK, PORT = ["p1l1", "p1s1"], ["h1", "p1l1"]
CUTS: dict[Place, list[Case]] = {
    "uplink": [{"link": ["p1l1", f"p1s{spine}"]} for spine in (1, 2, 3)],
    "switch": [{"switch": f"p1s{spine}"} for spine in (1, 2, 3)],
    "port": [{"link": link} for link in (PORT, ["h3", "p1l2"], ["h2", "p1l1"])],
    "silent": [{"switch": f"p1l{leaf}"} for leaf in (1, 2, 1)],
}


class Cases:
    def __init__(self, experiment: Experiment) -> None:
        topology, given = experiment.topology, experiment.plain()
        self._is_tall = topology.kind in ("three-tier", "four-tier")
        self._topology = {
            key: value for key, value in topology.plain().items() if key in LINK_KEYS + QUEUE_KEYS
        }
        self._common = {key: given[key] for key in ("transport", "p4", "entries", "compiler") if key in given}
        self._common["transport"].pop("convergence", None)
        self._needs_routing = transport_class(experiment.transport).needs_routing
        self.for_jobs = any(entry.is_job for entry in experiment.traffic)
        latency_s = topology.nic_latency or transport_class(experiment.transport).nic_latency_s(
            experiment.transport
        )
        small = Topology.check(self._fabric()).model_copy(update={"nic_latency": latency_s})
        self.rtt_s = HostsOnly(small).base_rtt_s
        rate = (
            min(carrier_of(experiment.transport).qps or topology.planes, topology.planes)
            * topology.link_rate
            / 8
        )
        packets = max(round(rate * self.rtt_s / topology.mtu), LEAST_PACKETS_IN_FLIGHT)
        if packets > MOST_PACKETS_IN_FLIGHT:
            raise InputError(
                f"a host of this fabric has {packets:,} packets in flight, and the flow engine's constants can be "
                f"measured with {MOST_PACKETS_IN_FLIGHT:,} at most. Use shorter links."
            )
        self._mtu, self._flight = topology.mtu, packets * topology.mtu
        # Hosts on each of four leaves. Queues that fill by chance need many senders, so as many as are cheap.
        self._wide = min(max(WIDE_PACKETS // (4 * packets), 2), 16)
        self._round_s = self._flight / rate

    def _fabric(self, leaves: int = 2, spines: int = 4, hosts: int = 2) -> Case:
        shape = (
            {"kind": "three-tier", "pods": leaves, "leaves": 1, "cores": spines}
            if self._is_tall
            else {"leaves": leaves}
        )
        return self._topology | shape | {"spines": spines, "hosts_per_leaf": hosts}

    def _case(self, traffic: list[Case], convergence_rtts: int = CONVERGENCE_RTTS, **fabric: int) -> Case:
        routing = {"convergence": exact_time(convergence_rtts * self.rtt_s)} if self._needs_routing else {}
        transport = self._common["transport"] | routing
        return self._common | {"transport": transport, "topology": self._fabric(**fabric), "traffic": traffic}

    def _writes(self, pairs: list[tuple[int, int]], size: int) -> list[Case]:
        return [{"from": f"h{source}", "to": f"h{target}", "size": size} for source, target in pairs]

    def _ring(self, hosts: list[int], size: int, steps: int) -> list[Case]:
        return [
            {"pattern": "allreduce", "hosts": [f"h{each}" for each in hosts], "size": size, "steps": steps}
        ]

    def unhindered(self) -> Case:
        if self.for_jobs:
            return self._case(self._ring([1, 2, 3, 4], 32 * self._flight, 1))
        return self._case(self._writes([(1, 3)], 100 * self._flight))

    def short_messages(self) -> Case:
        if self.for_jobs:
            # Each round waits for its slowest hop, so a wide ring that crosses the spines loses most.
            per_leaf = min(self._wide, 8)
            hosts = [leaf * per_leaf + place + 1 for place in range(per_leaf) for leaf in range(4)]
            ring = self._ring(hosts, OVERHEAD_PACKETS * self._mtu * len(hosts), 1)
            return self._case(ring, leaves=4, spines=per_leaf, hosts=per_leaf)
        return self._case(self._writes([(1, 3)], OVERHEAD_PACKETS * self._mtu))

    def full_core(self) -> Case:
        per_leaf, hosts = self._wide, 4 * self._wide
        pairs = [
            (host + 1, (host + per_leaf * (1 + host % per_leaf % 3)) % hosts + 1) for host in range(hosts)
        ]
        return self._case(self._writes(pairs, 32 * self._flight), leaves=4, spines=per_leaf, hosts=per_leaf)

    def all_to_all(self) -> Case:
        return self._case([{"pattern": "alltoall", "size": 32 * self._flight}], hosts=4)

    def tree(self) -> Case:
        return self._case(
            [{"pattern": "allreduce", "algorithm": "tree", "size": 12 * self._flight}], leaves=4, hosts=3
        )

    def incast(self) -> Case:
        return self._case([{"pattern": "incast", "to": "h1", "size": 12 * self._flight}], hosts=4)

    def oversubscribed(self) -> Case:
        return self._case(
            self._writes([(1, 5), (2, 6), (3, 7), (4, 8)], 40 * self._flight), spines=2, hosts=4
        )

    def busy(self, spines: int = 4, as_a_ring: bool = False) -> Case:
        """Every host sends across the spines."""
        if self.for_jobs or as_a_ring:
            return self._case(self._ring([1, 3, 2, 4], 8 * self._flight, 8), spines=spines)
        return self._case(self._writes([(1, 3), (3, 2), (2, 4), (4, 1)], 96 * self._flight), spines=spines)

    def _outage(self, target: Case, at_rtts: float = FAULT_AT_RTTS, for_rtts: float = FAULT_RTTS) -> Case:
        at_s, for_s = at_rtts * self._round_s, for_rtts * self._round_s
        return {"do": "down", "at": exact_time(at_s), "for": exact_time(for_s), **target}

    def brief_rtts(self, length_s: float) -> float | None:
        """The length of the measured cut that stands for this one, or None if that is the long cut."""
        rtts = min(max(length_s / self._round_s, BRIEF_RTTS[0]), FAULT_RTTS)
        nearest = min((*BRIEF_RTTS, FAULT_RTTS), key=lambda each: abs(log(each / rtts)))
        return None if nearest == FAULT_RTTS else nearest

    def cut(self, place: Place, brief_rtts: float | None) -> Case:
        """A long write would hide its recovery, and a ring cannot. One brief cut might hit nothing, so make several."""
        faults = [self._outage(CUTS[place][0])]
        if brief_rtts:
            faults = [
                self._outage(target, FAULT_AT_RTTS + index * BRIEF_EVERY_RTTS, brief_rtts)
                for index, target in enumerate(CUTS[place])
            ]
        return self.busy(as_a_ring=True) | {"faults": faults}

    def lossy(self, reach: Reach, loss: Loss) -> Case:
        amount = (
            {"ber": f"{100 * loss.ber:.12f}%"} if loss.ber else {"fraction": f"{100 * loss.fraction:.12f}%"}
        )
        link = {"uplink": UPLINK, "port": PORT}.get(reach, reach)
        return self.busy(spines=2) | {"faults": [{"do": "loss", "link": link, **amount}]}

    def cut_off(self, convergence_rtts: int) -> Case:
        case = self._case(self._writes([(1, 3)], self._mtu), convergence_rtts)
        return case | {"faults": [{"do": "down", "host": "h3"}], "timeout": exact_time(PATIENCE_TIMEOUT_S)}

    def checks(self) -> dict[str, Case]:
        """On another fabric, and with other traffic, than any constant comes from."""
        training = {
            "pattern": "training",
            "size": 6 * self._flight,
            "steps": 6,
            "compute": exact_time(2 * self._round_s),
        }
        traffic = {
            "an all-to-all": {"pattern": "alltoall", "size": 18 * self._flight},
            "a permutation": {"pattern": "permutation", "size": 24 * self._flight},
            "training that loses a host's link": training,
        }
        cases = {
            name: self._case([entry], leaves=3, spines=2) | {"seed": 7} for name, entry in traffic.items()
        }
        cases["training that loses a host's link"]["faults"] = [self._outage({"link": ["h3", "p1l2"]})]
        return cases
