"""htsim as referee: the same matrices on the same fabrics. Does our last flow end as soon as its does?"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from itertools import permutations
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import NamedTuple

import htsim
from htsim import Flow, LeafSpine
from measure import print_table

import mrclab

MOST_RATIO = 1.1  # of our time to htsim's
KB, MB = 1000, 1000_000


def permutation(size_bytes, fabric, rng):
    """Each host sends one flow and receives one, and every flow crosses the spines."""
    hosts, per_leaf = range(fabric.hosts), fabric.hosts_per_leaf
    targets = [(host + per_leaf) % fabric.hosts for host in hosts]
    for _ in range(10 * fabric.hosts):
        one, other = rng.sample(hosts, 2)
        if targets[one] // per_leaf != other // per_leaf and targets[other] // per_leaf != one // per_leaf:
            targets[one], targets[other] = targets[other], targets[one]
    return [Flow(host, targets[host], size_bytes) for host in hosts]


def incast(senders, size_bytes, fabric, rng):
    return [Flow(host, 0, size_bytes) for host in rng.sample(range(1, fabric.hosts), senders)]


def all_to_all(size_bytes, fabric, rng, in_order=False):
    """All at once. In order, every host sends its first packet to the same one, which is harder."""
    flows = [Flow(source, target, size_bytes) for source, target in permutations(range(fabric.hosts), 2)]
    return flows if in_order else rng.sample(flows, len(flows))


class Case(NamedTuple):
    name: str
    fabric: LeafSpine
    draw: Callable[[LeafSpine, Random], list[Flow]]

    def flows(self, seed):
        return self.draw(self.fabric, Random(seed))


# Between two leaves, a slow spine is one slow link of each pair's paths. htsim can slow no less.
CASES = [
    Case("Permutation, 64 x 1 MB", LeafSpine(8, 8, 8), partial(permutation, MB)),
    Case("Permutation, 16 x 4 MB", LeafSpine(4, 4, 4), partial(permutation, 4 * MB)),
    Case("Narrow incast, 40 x 1 MB", LeafSpine(8, 8, 8), partial(incast, 40, MB)),
    Case("Narrow incast, 24 x 250 kB", LeafSpine(8, 8, 8), partial(incast, 24, 250 * KB)),
    Case("Wide incast, 329 x 100 kB", LeafSpine(32, 16, 16), partial(incast, 329, 100 * KB)),
    Case("Wide incast, 150 x 250 kB", LeafSpine(16, 16, 16), partial(incast, 150, 250 * KB)),
    Case("All-to-all, 32 hosts, 64 kB", LeafSpine(4, 8, 8), partial(all_to_all, 64 * KB)),
    Case("All-to-all, 16 hosts, 250 kB", LeafSpine(4, 4, 4), partial(all_to_all, 250 * KB)),
    Case(
        "All-to-all in order, 32 hosts, 64 kB",
        LeafSpine(4, 8, 8),
        partial(all_to_all, 64 * KB, in_order=True),
    ),
    Case("Oversubscribed 4:1, 32 x 1 MB", LeafSpine(4, 8, 2), partial(permutation, MB)),
    Case("Oversubscribed 2:1, 32 x 2 MB", LeafSpine(4, 8, 4), partial(permutation, 2 * MB)),
    Case("Oversubscribed 2:1, 32 x 500 kB", LeafSpine(4, 8, 4), partial(permutation, 500 * KB)),
    Case("Slow link, 1 of 8, 16 x 2 MB", LeafSpine(2, 8, 8, slow_spines=1), partial(permutation, 2 * MB)),
    Case("Slow link, 1 of 4, 8 x 4 MB", LeafSpine(2, 4, 4, slow_spines=1), partial(permutation, 4 * MB)),
]


def run_ours(fabric, flows, seed):
    with TemporaryDirectory() as folder:
        matrix = Path(folder, "flows.cm")
        matrix.write_text(htsim.matrix_text(fabric, flows))
        traffic = [{"pattern": "matrix", "file": str(matrix)}]
        result = mrclab.run({"topology": fabric.for_mrclab(), "traffic": traffic, "seed": seed}, engine="sim")
    if not result.passed:
        sys.exit(f"mrclab did not deliver its data on {fabric}")
    return result


def our_time_s(fabric, flows, seed):
    return max(flow.seconds for flow in run_ours(fabric, flows, seed).flows)


def best_of_htsim(fabric, flows, seed):
    """Its least time, and the multipathing that gave it."""
    return min((max(htsim.run(fabric, flows, name, seed).flow_times_s), name) for name in htsim.MULTIPATHING)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="of the matrices and of both simulators")
    parser.add_argument("words", nargs="?", default="", help="run only the cases whose names have this")
    options = parser.parse_args()
    cases = [case for case in CASES if options.words.lower() in case.name.lower()]
    if not cases:
        parser.error(f"no case has that name. They are: {'; '.join(case.name for case in CASES)}")
    if not htsim.is_installed():
        print(f"\nThe comparison with htsim was left out: {htsim.ABSENT}")
        return 0

    missed = []

    def row(case):
        flows = case.flows(options.seed)
        theirs_s, multipathing = best_of_htsim(case.fabric, flows, options.seed)
        ours_s = our_time_s(case.fabric, flows, options.seed)
        if ours_s > MOST_RATIO * theirs_s:
            missed.append(case.name)
        times = (f"{time_s * 1e6:,.0f} µs" for time_s in (ours_s, theirs_s))
        return case.name, *times, f"`{multipathing}`", f"{ours_s / theirs_s:.2f}"

    try:
        print_table(["Case", "mrclab", "htsim", "Its best multipathing", "Ratio"], map(row, cases))
    except htsim.HtsimError as error:
        sys.exit(str(error))
    for name in missed:
        print(f"FAILED: {name}: over {MOST_RATIO} times htsim's time")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
