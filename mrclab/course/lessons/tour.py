"""Lab 1: a tour. There is no code to write, only a fabric to measure."""

from ipaddress import IPv6Address
from random import Random

from mrclab.course.lesson import Experiments, Lesson, Personal, Question
from mrclab.fabric.graph import load_fabric

MINE = "mine.yaml"


def draw(rng: Random) -> Experiments:
    planes, leaves, spines, per_leaf = (rng.randint(*span) for span in ((2, 6), (3, 6), (2, 5), (3, 4)))
    topology = {
        "planes": planes,
        "leaves": leaves,
        "spines": spines,
        "hosts_per_leaf": per_leaf,
        "link_rate": "100G",
    }
    fabric = load_fabric(topology)
    source, target, other = (rng.choice(hosts).name for hosts in rng.sample(list(fabric.leaves.values()), 3))
    address = IPv6Address(fabric.path_address(rng.choice(fabric.paths(source, other)), other))
    link = list(rng.choice(fabric.paths(source, target)).switches[:2])
    experiment = {
        "description": f"An uplink fails during a write. Read {address} too, an address of another flow.",
        "engine": "sim",
        "topology": topology,
        "traffic": [{"from": source, "to": target, "size": f"{rng.randrange(3072, 6144, 64)}KiB"}],
        "faults": [{"at": f"{rng.randint(5, 15)}us", "link": link, "do": "down"}],
    }
    return {MINE: experiment}


def _nodes(personal: Personal) -> str:
    address = next(word for word in personal.experiments[MINE]["description"].split() if "::" in word)
    usids = {int(group, 16) for group in IPv6Address(address).exploded.split(":")[2:]}
    return " ".join(node for node in personal.fabric.wires if personal.fabric.usid(node) in usids)


def _paths(personal: Personal) -> int:
    (write,) = personal.experiments[MINE]["traffic"]
    return len(personal.fabric.paths(write["from"], write["to"]))


LESSON = Lesson(
    1,
    "tour",
    "A tour",
    45,
    draw,
    [
        Question(
            "nodes",
            "The description in mine.yaml gives an address. Which four nodes does it name?",
            "names",
            _nodes,
            "Three switches and a host. The numbers are in hex; `mrclab decode ADDRESS` reads them.",
        ),
        Question(
            "paths",
            "How many paths join the two hosts of the write in mine.yaml, before the fault?",
            "count",
            _paths,
            "They are under different leaves, so there is one for each spine of each plane.",
        ),
        Question(
            "packets_lost",
            "How many packets does the fault hit, in `mrclab run mine.yaml`?",
            "count",
            lambda personal: personal.run(MINE).faults[0].packets_hit or 0,
            "The summary's line for the fault says how many it hit.",
        ),
        Question(
            "goodput",
            "What is the write's goodput in that run?",
            "rate",
            lambda personal: personal.run(MINE).flows[0].goodput_bps,
            "It is in the summary's row for the flow.",
        ),
    ],
)
