"""The flow engine beside the packet simulator, on seeded cases that none of its constants came from."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from math import inf
from random import Random
from typing import NamedTuple

import yaml
from measure import print_table

from mrclab.engines.flow.constants import Constants
from mrclab.inputs.units import format_time
from mrclab.runs import fluid
from mrclab.runs.fluid.bench import as_fluids, as_packets
from mrclab.runs.fluid.calibration import Calibration
from mrclab.spec.experiment import experiment_document

MOST_TIME_ERROR, SHARE_WITHIN, MOST_LOSS_ERROR = 0.1, 0.9, 0.25
NOTICEABLE = 0.05  # of a run's time. A fault that costs less is hard to tell from chance
PACKETS, MTU = 300_000, 4096
HOSTS = (16, 32, 64, 128, 256, 1024)
LINKS = {
    16: (8, 100),
    32: (8, 100),
    64: (4, 25),
    128: (4, 25),
    256: (2, 10),
    1024: (2, 10),
}  # planes, and Gb/s


def draw_topology(hosts, rng):
    planes, gbps = LINKS[hosts]
    per_leaf = {16: 4, 32: 8, 64: 8, 128: 16, 256: 16, 1024: 32}[hosts]
    spines = per_leaf // rng.choice([1, 1, 2])
    shape = {"leaves": hosts // per_leaf}
    if hosts == 64 and rng.random() < 0.5:
        shape = {"kind": "three-tier", "pods": 4, "leaves": 2, "cores": 2 * spines}
    return shape | {
        "planes": planes,
        "link_rate": f"{gbps}Gbps",
        "spines": spines,
        "hosts_per_leaf": per_leaf,
    }


def draw_traffic(hosts, host_bps, rng):
    each = PACKETS * MTU // hosts  # that a host sends in all
    compute = f"{each * 8 / host_bps * 1e6 / 8:.0f}us"
    stages = max(hosts // 16, 2)
    scattered = [f"h{number}" for number in rng.sample(range(1, hosts + 1), hosts)]
    choices = {
        "permutation": {"pattern": "permutation", "size": each},
        "sendrecv": {
            "pattern": "sendrecv",
            "hosts": scattered,
            "size": each // 3,
            "steps": 3,
            "compute": compute,
        },
        "pipeline": {
            "pattern": "pipeline",
            "hosts": scattered[:16],
            "size": PACKETS * MTU // 360,
            "steps": 3,
        },
        "llm": {
            "pattern": "llm",
            "hidden": 128,
            "ffn": 512,
            "heads": 8,
            "vocabulary": 2048,
            "microbatches": 2,
        }
        | {"tp": 2, "pp": stages, "layers": stages, "sequence": each // 3_000, "tflops": host_bps * 1e-10},
    }
    if hosts <= 128:
        ring = {
            "pattern": "training",
            "size": PACKETS * MTU // min(hosts, 32) // 24 * 4,
            "steps": 3,
            "compute": compute,
        }
        choices |= {
            "ring": ring | {"hosts": [f"h{number}" for number in range(1, hosts + 1)][:32]},
            "scattered ring": ring | {"hosts": scattered[:32], "overlap": True},
            "tree": ring | {"algorithm": "tree", "size": each // 24 * 4},
            "all-to-all": {
                "pattern": "alltoall",
                "hosts": scattered[:32],
                "size": PACKETS * MTU // 64,
                "steps": 2,
            },
        }
    name = rng.choice(sorted(choices))
    return name, choices[name]


def draw_fault(topology, host, seconds, rng):
    plane = rng.randint(1, topology["planes"])
    leaf = f"p{plane}l{(int(host[1:]) - 1) // topology['hosts_per_leaf'] + 1}"
    choices = {
        "host's link": {"do": "down", "link": [host, leaf]},
        "slow link": {
            "do": "slow",
            "link": [host, leaf],
            "rate": f"{int(topology['link_rate'][:-4]) / 4}Gbps",
        },
        "leaf": {"do": "reboot", "switch": leaf},
        "spine": {"do": "reboot", "switch": f"p{plane}s1"},
        "plane": {"do": "down", "plane": plane},
        "storm": {
            "do": "storm",
            "link": "uplinks",
            "period": f"{seconds / 10 * 1e6:.1f}us",
            "down_for": f"{seconds / 20 * 1e6:.1f}us",
        },
    }
    name = rng.choice(sorted(choices))
    at_s, for_s = seconds * rng.uniform(0.05, 0.3), seconds * rng.uniform(0.4, 0.8)
    return name, choices[name] | {"at": f"{at_s * 1e6:.1f}us", "for": f"{for_s * 1e6:.1f}us"}


class Outcome(NamedTuple):
    seed: int
    words: list[str]
    packets_s: float
    model_s: float
    own_draws_s: float | None  # for RoCE: with the model's own hashes, and not those of the packet run
    packets_lost_s: float
    model_lost_s: float

    @property
    def error(self):
        return self.model_s / self.packets_s - 1

    @property
    def loss_error(self):
        return self.model_lost_s / self.packets_lost_s - 1 if self.packets_lost_s else inf

    @property
    def is_noticeable(self):
        return max(abs(self.packets_lost_s), abs(self.model_lost_s)) >= NOTICEABLE * self.packets_s


def healthy_case(seed, rng):
    hosts = HOSTS[seed % len(HOSTS)]
    topology, (planes, gbps) = draw_topology(hosts, rng), LINKS[hosts]
    name = ("mrc", "roce", "mrc", "roce", "mrc", "metaroce")[seed // len(HOSTS) % 6]
    transport = {"name": name, "params": {"qps": planes, "pfc": True}} if name == "roce" else {"name": name}
    pattern, traffic = draw_traffic(hosts, planes * gbps * 1e9, rng)
    shape = f"{hosts:,} x {planes} x {gbps}G" + ", 3 tiers" * ("pods" in topology)
    shape += ", 2:1" * (topology["spines"] < topology["hosts_per_leaf"])
    return {"topology": topology, "transport": transport, "traffic": [traffic], "seed": seed}, [
        shape,
        name,
        pattern,
    ]


def cases_of(seed):
    """Without its fault and with it, the words for it, and the model's constants."""
    rng = Random(seed)
    case, words = healthy_case(seed, rng)
    plan = fluid.plan(experiment_document(case))
    constants = Calibration(plan.experiment, plan.p4_hash).constants
    host = case["traffic"][0].get("hosts", ["h1", "h2"])[1]
    fault, entry = draw_fault(case["topology"], host, as_fluids(plan.experiment, Constants(), {}), rng)
    return case, case | {"faults": [entry]}, [*words, fault], constants


def try_case(seed):
    *cases, words, constants = cases_of(seed)
    healthy, faulty = runs = list(map(as_packets, cases))
    if failure := healthy.result.failure or faulty.result.failure:
        sys.exit(f"Seed {seed} failed among packets: {failure}")
    twin_s, model_s = (as_fluids(seen.experiment, constants, seen.draws) for seen in runs)
    own_s = as_fluids(faulty.experiment, constants, {}) if faulty.draws else None
    return Outcome(seed, words, faulty.end_s, model_s, own_s, faulty.end_s - healthy.end_s, model_s - twin_s)


def row(outcome):
    own = f"{outcome.own_draws_s / outcome.packets_s - 1:+.0%}" if outcome.own_draws_s else ""
    lost = (format_time(round(each, 7)) for each in (outcome.packets_lost_s, outcome.model_lost_s))
    loss_error = f"{outcome.loss_error:+.0%}" if outcome.is_noticeable else ""
    return (
        outcome.seed,
        *outcome.words,
        format_time(outcome.packets_s),
        f"{outcome.error:+.1%}",
        own,
        *lost,
        loss_error,
    )


def report(outcomes):
    headings = [
        "Seed",
        "Hosts and links",
        "Transport",
        "Traffic",
        "Fault",
        "Time",
        "Error",
        "With its own hashes",
    ]
    print_table([*headings, "Lost by packets", "Lost by the model", "Error"], map(row, outcomes))
    near = sum(abs(each.error) <= MOST_TIME_ERROR for each in outcomes)
    felt = [each for each in outcomes if each.is_noticeable]
    near_loss = sum(abs(each.loss_error) <= MOST_LOSS_ERROR for each in felt)
    print(f"\nThe time is within {MOST_TIME_ERROR:.0%} in {near} of {len(outcomes)} cases.")
    print(
        f"A fault changed either time by {NOTICEABLE:.0%} or more in {len(felt)} cases, and the model's loss is within "
        f"{MOST_LOSS_ERROR:.0%} of theirs in {near_loss}."
    )
    return near >= SHARE_WITHIN * len(outcomes) and near_loss >= SHARE_WITHIN * len(felt)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=36)
    parser.add_argument("--first", type=int, default=7200, help="the first case's seed")
    parser.add_argument("--show", type=int, metavar="SEED", help="print one case as an experiment file")
    options = parser.parse_args()
    if options.show is not None:
        print(yaml.safe_dump(cases_of(options.show)[1], sort_keys=False, default_flow_style=None))
        return 0
    with ProcessPoolExecutor() as pool:
        outcomes = list(pool.map(try_case, range(options.first, options.first + options.cases)))
    return 0 if report(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
