"""A shipped experiment with a value or two changed at random is refused with a message, or it runs."""

import copy
from random import Random

import yaml

from mrclab.errors import MrclabError
from mrclab.runs.runner import Plan
from mrclab.spec.experiment import experiment_document

NAMES = [
    *("write", "incast", "link-flap", "lossy-link", "health", "emulated/spine-reboot", "plugins/own-policy"),
    *("jobs/training", "jobs/matrix", "jobs/pipeline"),
]
ODDITIES = [
    *(None, True, -1, 0, 1, 3, 1.5, 1e99, 10**29, [], {}, [[]], [None], {"a": 1}, ["h1", "h1"]),
    *("", " ", "*", "all", "h1", "p1s1", "a\0b", "~nobody-at-all/x", "x.py:", "nan", "\ud800", "x" * 5000),
    *("1ns", "1e-99s", "1e99s", "100%", "1B", "1TiB", "1e99G", "roce", "metaroce", "mesh", "graph", "storm"),
]
KEYS = [
    *("p4", "entries", "compiler", "capture", "health", "timeout", "transport", "topology", "description"),
    *("name", "at", "for", "step", "connections", "hosts", "kind", "params", "policy", "file", "seed"),
]


def places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from places(child)


def damaged(seed):
    rng = Random(seed)
    document = experiment_document(rng.choice(NAMES))
    for _ in range(rng.choice([1, 1, 2])):
        (parent, key), (donor, donor_key) = rng.sample(list(places(document.data)), 2)
        if isinstance(parent, dict) and rng.random() < 0.3:
            key = rng.choice(KEYS)
        parent[key] = copy.deepcopy(donor[donor_key] if rng.random() < 0.2 else rng.choice(ODDITIES))
    return document.data


def outcome(data, path):
    path.write_text(yaml.safe_dump(data))
    try:
        plan = Plan.from_document(experiment_document(path))
        plan.load()
        with plan.lab("sim", None, None, None, False) as lab:
            lab.schedule(plan.experiment.traffic, plan.experiment.faults)
            lab.wait(3 * plan.fabric.base_rtt_s)
            lab.finish()
    except MrclabError:
        return "refused"
    return "ran"


def test_a_damaged_experiment_is_refused_or_runs(tmp_path):
    assert {outcome(damaged(seed), tmp_path / "e.yaml") for seed in range(100)} == {"refused", "ran"}
