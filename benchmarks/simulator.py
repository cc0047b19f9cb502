"""The simulator's speed, plain and accelerated, beside the first release's and htsim's. The runs take turns.

python benchmarks/simulator.py [WORD ...]    only the cases whose name holds one of the words
"""

import io
import subprocess
import sys
import tarfile
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import htsim
from measure import measure, print_table

from mrclab.inputs.units import format_size

FIRST_RELEASE = "0018045"
# htsim runs one plane, so it gets the same hosts and rate in one, with queues of the same depth in time.
ONE_PLANE = htsim.LeafSpine(
    8, 16, 16, rate_gbps=800, queue_packets=232, ecn_min_packets=48, ecn_max_packets=192
)


class Case(NamedTuple):
    name: str
    traffic: dict
    transport: object = "mrc"
    rounds: int = 3
    topology: str = "8x100g-128"

    @property
    def experiment(self):
        return {
            "engine": "sim",
            "topology": self.topology,
            "transport": self.transport,
            "traffic": [self.traffic],
        }

    @property
    def suits_htsim(self):
        return (
            self.transport == "mrc"
            and self.topology == "8x100g-128"
            and self.traffic["pattern"] != "allreduce"
        )


PERMUTATION = {"pattern": "permutation", "size": "2MB"}
CASES = [
    Case("Permutation, 2 MB", PERMUTATION, rounds=5),
    Case("Permutation, 20 MB", PERMUTATION | {"size": "20MB"}, rounds=1),
    Case("Incast, 127 x 1 MB", {"pattern": "incast", "to": "h1", "size": "1MB"}),
    Case(
        "All-reduce, 8 MiB on 16 hosts",
        {"pattern": "allreduce", "size": "8MiB", "steps": 1},
        topology="8x100g",
    ),
    Case("Permutation, RoCE with 8 QPs", PERMUTATION, {"name": "roce", "params": {"qps": 8}}),
    Case("Permutation, MetaRoCE", PERMUTATION, "metaroce"),
    Case(
        "Permutation, 256 KiB on 1,024 hosts",
        PERMUTATION | {"size": "256KiB"},
        rounds=1,
        topology="8x100g-1024",
    ),
]


def unpack_release(folder):
    """As it would be installed. False if this is no clone that has it."""
    archive = subprocess.run(
        ["git", "archive", FIRST_RELEASE], cwd=Path(__file__).parent.parent, capture_output=True
    )
    if archive.returncode:
        return False
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    for name in ("controller", "experiments", "hosts", "p4", "topologies"):
        Path(folder, name).rename(Path(folder, "mrclab", name))
    return True


def htsim_cpu_s(result):
    flows = [
        htsim.Flow(int(flow.source[1:]) - 1, int(flow.target[1:]) - 1, flow.bytes) for flow in result.flows
    ]
    return htsim.run(ONE_PLANE, flows).cpu_s


def row(case, environments):
    seconds = {name: [] for name in (*environments, "htsim")}
    for _ in range(case.rounds):
        for name, environment in environments.items():
            cost = measure(case.experiment, environment)
            seconds[name].append(cost.wall_s)
        if case.suits_htsim and htsim.is_installed():
            seconds["htsim"].append(htsim_cpu_s(cost.result))
    packets = sum(flow.packets - flow.retransmits for flow in cost.result.flows)

    def speed(name):
        return f"{packets / median(seconds[name]):,.0f}" if seconds.get(name) else ""

    def gain(name):
        ratios = [
            before / after
            for before, after in zip(seconds.get(name, ()), seconds["accelerated"], strict=False)
        ]
        return f"{median(ratios):.1f}" if ratios else ""

    speeds = map(speed, ("release", "plain", "accelerated", "htsim"))
    return case.name, f"{packets:,}", *speeds, gain("release"), gain("plain"), format_size(cost.peak_bytes)


def main(words):
    with TemporaryDirectory() as folder:
        environments = {"release": {"PYTHONPATH": folder}} if unpack_release(folder) else {}
        environments |= {"plain": {"MRCLAB_ACCELERATE": "off"}, "accelerated": {"MRCLAB_ACCELERATE": "on"}}
        for environment in environments.values():  # so that the P4 program is in the cache
            measure("write", environment, engine="sim")
        cases = [
            case for case in CASES if not words or any(word.lower() in case.name.lower() for word in words)
        ]
        headings = ["Data packets", "First release", "Plain", "Accelerated", "htsim"]
        print_table(
            ["Case", *headings, "Over the release", "Over plain", "Peak memory"],
            (row(case, environments) for case in cases),
        )
    if "release" not in environments:
        print(f"\nThe first release was left out: this is no git clone with the commit {FIRST_RELEASE}.")
    if not htsim.is_installed():
        print(f"\n{htsim.ABSENT}")


if __name__ == "__main__":
    main(sys.argv[1:])
