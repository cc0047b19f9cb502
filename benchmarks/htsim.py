"""Running Ultra Ethernet's simulator, `htsim_uec`, on a fabric and a matrix that mrclab can run too."""

import re
import resource
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

PROGRAM = "htsim_uec"
ABSENT = f"{PROGRAM} is not on PATH. It is part of github.com/ultraethernet/uet-htsim."
MULTIPATHING = ("mixed", "bitmap", "reps", "reps_legacy", "oblivious")  # its default is the first

PAYLOAD_BYTES = 4096
HEADER_BYTES, MRC_HEADER_BYTES = 64, 138  # each keeps its own
SLOW_SHARE = 0.25  # of a link's rate: the only slowdown that htsim offers
END_US = 1_000_000
MOST_WALL_S = 600


class HtsimError(Exception):
    pass


class Flow(NamedTuple):
    """Hosts count from 0. Every flow starts at time 0."""

    source: int
    target: int
    size_bytes: int


@dataclass(frozen=True)
class LeafSpine:
    """One plane, since htsim runs no more. Queues are in full packets, as htsim takes them."""

    leaves: int
    hosts_per_leaf: int
    spines: int
    slow_spines: int = 0  # every link of these has SLOW_SHARE of the rate
    rate_gbps: int = 100
    delay_ns: int = 1000
    queue_packets: int = 29  # this and the next two are htsim's own choice at that rate and delay
    ecn_min_packets: int = 6
    ecn_max_packets: int = 24

    @property
    def hosts(self) -> int:
        return self.leaves * self.hosts_per_leaf

    def for_mrclab(self) -> dict:
        frame_bytes = PAYLOAD_BYTES + MRC_HEADER_BYTES
        slow = [f"s{number + 1}" for number in range(self.slow_spines)]
        return {
            "planes": 1,
            "leaves": self.leaves,
            "hosts_per_leaf": self.hosts_per_leaf,
            "spines": self.spines,
            "link_rate": f"{self.rate_gbps}G",
            "link_delay": f"{self.delay_ns}ns",
            "link_overrides": [{"at": slow, "rate": f"{self.rate_gbps * SLOW_SHARE}G"}] if slow else [],
            "mtu": PAYLOAD_BYTES,
            "queue_limit": self.queue_packets * frame_bytes,
            "ecn_min": self.ecn_min_packets * frame_bytes,
            "ecn_max": self.ecn_max_packets * frame_bytes,
        }

    def for_htsim(self) -> str:
        if self.hosts_per_leaf % self.spines:
            raise HtsimError(f"htsim needs hosts_per_leaf to be a multiple of spines, unlike in {self}.")
        links = [f"Downlink_speed_Gbps {self.rate_gbps}", f"Downlink_Latency_ns {self.delay_ns}"]
        lines = [f"Nodes {self.hosts}", "Tiers 2", f"Podsize {self.hosts}", ""]
        lines += ["Tier 0", *links, f"Radix_Down {self.hosts_per_leaf}", f"Radix_Up {self.spines}"]
        lines += [f"Oversubscribed {self.hosts_per_leaf // self.spines}", ""]
        lines += ["Tier 1", *links, f"Radix_Down {self.leaves}", ""]
        return "\n".join(lines)


@dataclass(frozen=True)
class Run:
    flow_times_s: list[float]  # in the matrix's order: when the sender knew that all had arrived
    cpu_s: float  # of the whole process
    packets: int  # of data, without resends
    resends: int


def is_installed() -> bool:
    return shutil.which(PROGRAM) is not None


def matrix_text(fabric: LeafSpine, flows: list[Flow]) -> str:
    """A connection matrix, which both simulators read."""
    lines = [f"Nodes {fabric.hosts}", f"Connections {len(flows)}"]
    for number, flow in enumerate(flows, 1):
        lines.append(f"{flow.source}->{flow.target} id {number} start 0 size {flow.size_bytes}")
    return "\n".join(lines) + "\n"


def run(fabric: LeafSpine, flows: list[Flow], multipathing: str = MULTIPATHING[0], seed: int = 1) -> Run:
    """With NSCC and trimming. What is not the fabric's to say stays at htsim's default."""
    if not is_installed():
        raise HtsimError(ABSENT)
    options = (
        f"-topo fabric.topo -tm flows.cm -linkspeed {fabric.rate_gbps * 1000} -failed {fabric.slow_spines} "
        f"-mtu {PAYLOAD_BYTES + HEADER_BYTES} -q {fabric.queue_packets} "
        f"-ecn {fabric.ecn_min_packets} {fabric.ecn_max_packets} -sender_cc_only -sender_cc_algo nscc "
        f"-load_balancing_algo {multipathing} -seed {seed} -end {END_US}"
    )
    with TemporaryDirectory() as folder:  # it writes logs where it runs
        Path(folder, "fabric.topo").write_text(fabric.for_htsim())
        Path(folder, "flows.cm").write_text(matrix_text(fabric, flows))
        before_s = _children_cpu_s()
        done = subprocess.run(
            [PROGRAM, *options.split()], cwd=folder, capture_output=True, text=True, timeout=MOST_WALL_S
        )
        cpu_s = _children_cpu_s() - before_s
    if done.returncode:
        said = (done.stderr or done.stdout).strip()[-300:]
        raise HtsimError(f"`{PROGRAM} {options}` ended with status {done.returncode}: {said}")
    return read_output(done.stdout, len(flows), cpu_s)


def read_output(text: str, flows: int, cpu_s: float) -> Run:
    ends_us = dict(re.findall(r"flowId (\d+) .*?finished at (\S+)", text))
    totals = re.search(r"New: (\d+) Rtx: (\d+)", text)
    if len(ends_us) != flows or not totals:
        raise HtsimError(f"{PROGRAM} finished {len(ends_us)} of {flows} flows, or gave no totals.")
    times_s = [float(ends_us[str(number + 1)]) / 1e6 for number in range(flows)]
    return Run(times_s, cpu_s, int(totals[1]), int(totals[2]))


def _children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
