"""Thousands of random cases: is every byte right, does anything stall, and how near the bound is the goodput?"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import yaml
from random_cases import draw

from mrclab.inputs.units import format_time
from mrclab.results.reader import read_log
from mrclab.runs.runner import Plan
from mrclab.spec.experiment import experiment_document

LEAST_MEDIAN, LEAST_FIRST_PERCENTILE = 0.9, 0.6  # of MRC's efficiency
USUAL_PACKETS, MOST_PACKETS = 8_000, 60_000
LARGE_EVERY = 25  # such a case may have the most


class Outcome(NamedTuple):
    seed: int
    efficiency: float
    problem: str | None
    sketch: str


def case_of(seed, most_packets=None):
    return draw(seed, most_packets or (USUAL_PACKETS if seed % LARGE_EVERY else MOST_PACKETS))


def longest_silence_s(folder, result):
    """The longest time in which no flow placed a byte."""
    times = sorted(event.t for event in read_log(folder) if event.kind == "placed")
    return max(later - t for t, later in pairwise([0.0, *times, result.seconds]))


def try_case(seed, transport="mrc", most_packets=None):
    experiment, stall_s = case_of(seed, most_packets)
    if transport != "mrc":  # only MRC chooses its paths
        experiment["faults"] = [fault for fault in experiment["faults"] if fault["do"] != "deny"]
    plan = Plan.from_document(experiment_document({**experiment, "transport": transport}))
    with TemporaryDirectory() as folder:
        result = plan.run(plan.lab(None, None, None, folder, False), report=False)
        silence_s = longest_silence_s(Path(folder), result)
    (traffic,) = result.traffic
    problem = None
    if not result.passed:
        problem = result.error or next((flow.error for flow in result.flows if flow.error), "wrong data")
    elif silence_s > stall_s:
        problem = f"nothing arrived for {format_time(silence_s)}, where {format_time(stall_s)} is allowed"
    elif traffic.efficiency > 1:
        problem = "it beat the bound"
    fabric = plan.fabric
    sketch = (
        f"{experiment['traffic'][0]['pattern']}, flows {traffic.flows}, hosts {len(fabric.hosts)}, "
        f"{fabric.topology.kind} x {len(fabric.planes)}, overrides {len(fabric.topology.link_overrides)}, "
        f"faults: {' '.join(fault.do for fault in result.faults) or 'none'}"
    )
    return Outcome(seed, traffic.efficiency or 0.0, problem, sketch)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--first", type=int, default=0, help="the first case's seed")
    parser.add_argument("--transport", default="mrc")
    parser.add_argument("--show", type=int, metavar="SEED", help="print one case as an experiment file")
    options = parser.parse_args()
    if options.show is not None:
        print(yaml.safe_dump(case_of(options.show).experiment, sort_keys=False, default_flow_style=None))
        return 0

    seeds = range(options.first, options.first + options.cases)
    outcomes = []
    with ProcessPoolExecutor() as pool:
        for outcome in pool.map(partial(try_case, transport=options.transport), seeds):
            outcomes.append(outcome)
            if outcome.problem:
                print(f"FAILED: seed {outcome.seed}: {outcome.problem}", flush=True)
    outcomes.sort(key=lambda outcome: outcome.efficiency)
    shares = [outcome.efficiency for outcome in outcomes]
    middle, first_percentile = median(shares), shares[len(shares) // 100]
    print(
        f"{len(shares):,} cases. Efficiency: median {middle:.3f}, tenth percentile {shares[len(shares) // 10]:.3f}, "
        f"first percentile {first_percentile:.3f}. The ten worst:"
    )
    for outcome in outcomes[:10]:
        print(f"  {outcome.efficiency:.3f}  seed {outcome.seed}: {outcome.sketch}")
    too_slow = options.transport == "mrc" and (
        middle < LEAST_MEDIAN or first_percentile < LEAST_FIRST_PERCENTILE
    )
    if too_slow:
        print(f"FAILED: MRC should reach {LEAST_MEDIAN} and {LEAST_FIRST_PERCENTILE}.")
    return 1 if too_slow or any(outcome.problem for outcome in outcomes) else 0


if __name__ == "__main__":
    sys.exit(main())
