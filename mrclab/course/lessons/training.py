"""Lab 9: a real program trains a model over the fabric, with the student's all-reduce."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from random import Random
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from mrclab.capture.names import Names
from mrclab.capture.reader import read_capture
from mrclab.capture.summary import summarize
from mrclab.course.lesson import Experiments, Lesson, Personal, Question, Starter, Work, Wrong, check
from mrclab.inputs.plugins import load_object
from mrclab.results.result import Result

PROGRAM, MINE = "train.py", "mine.yaml"
PATIENCE_S = 2.0  # for a chunk that a neighbour should have sent

TRAIN = Starter(
    "experiments/programs/regression.py",
    {
        "reduce": "# TODO 1: pass chunks round the ring, adding as they go, until this host has one chunk's whole sum.",
        "gather": "# TODO 2: pass the whole sums round the ring, until this host has them all.",
    },
    ours=["mrclab.experiments.programs.regression:all_reduce"],
)


class Reduced(NamedTuple):
    wanted: Any
    sums: list[Any]  # by rank
    sent: list[int]  # the length of each chunk that rank 0 sent


def _reduce(work: Work, hosts: int, length: int) -> Reduced:
    """With a thread for each host, and queues in place of the fabric."""
    all_reduce = load_object(work.plugin(f"{PROGRAM}:all_reduce"))
    values = np.random.default_rng(hosts).integers(1, 1000, (hosts, length)).astype(float)
    inboxes, sent = [SimpleQueue[Any]() for _ in range(hosts)], list[int]()

    def exchange(rank: int, chunk: Any) -> Any:
        sent.extend([len(chunk)] * (rank == 0))
        inboxes[(rank + 1) % hosts].put(np.array(chunk))
        return inboxes[rank].get(timeout=PATIENCE_S)

    with ThreadPoolExecutor(hosts) as pool:
        ranks = [
            pool.submit(all_reduce, values[rank].copy(), rank, hosts, partial(exchange, rank))
            for rank in range(hosts)
        ]
    for error in (rank.exception() for rank in ranks):
        if error and not isinstance(error, Empty):
            raise error
    if any(rank.exception() for rank in ranks):
        raise Wrong(
            f"of {hosts} hosts, one waited for a chunk that never came.",
            "Every host must call exchange equally often.",
        )
    return Reduced(values.sum(axis=0), [rank.result() for rank in ranks], sent)


@check("each chunk's whole sum reaches some host", 2)
def reduces(work: Work) -> None:
    for hosts in (2, 3, 5):
        wanted, sums, _ = _reduce(work, hosts, 4 * hosts)
        for number, places in enumerate(np.array_split(np.arange(len(wanted)), hosts)):
            if not any(
                len(each) == len(wanted) and np.array_equal(each[places], wanted[places]) for each in sums
            ):
                raise Wrong(
                    f"of {hosts} hosts, none ended with the sum of chunk {number}.",
                    "In each turn, send the chunk that you last added to. What arrives belongs to the chunk before it.",
                )


@check("every host ends with the whole sum, even if the chunks are unequal", 2)
def gathers(work: Work) -> None:
    for hosts, length in ((2, 8), (4, 16), (3, 10), (5, 13)):
        wanted, sums, _ = _reduce(work, hosts, length)
        for rank, found in enumerate(sums):
            if not np.array_equal(found, wanted):
                raise Wrong(
                    f"with {hosts} hosts and {length} values, rank {rank} did not end with their sum.",
                    "After TODO 1, a host has the whole sum of chunk rank + 1. Send that first, and replace: do not add.",
                )


@check("no host sends more than a ring needs")
def is_thrifty(work: Work) -> None:
    wanted, sums, sent = _reduce(work, 5, 20)
    if not np.array_equal(sums[0], wanted):
        raise Wrong("the sum is wrong, so this cannot be judged yet.", "Mend the checks above first.")
    if sum(sent) > 32:
        raise Wrong(
            f"of 5 hosts with 20 values each, one sent {sum(sent)} values, where 32 will do.",
            "Send one chunk in each turn.",
        )


def _experiment(hosts: list[str], topology: dict[str, Any], **more: Any) -> dict[str, Any]:
    program = {"name": "training", "pattern": "program", "hosts": hosts, "command": f"python {PROGRAM}"}
    return {"engine": "sim", "topology": topology, "traffic": [program], **more}


def _losses(result: Result) -> list[float]:
    return [value or 0.0 for value in result.programs[0].values.get("loss", [])]


@check("the model learns over the fabric, through a fault")
def learns(work: Work) -> None:
    gathers.function(work)  # in this process, where it shows whose code it is
    experiment = _experiment(
        ["h1", "h3"], {"planes": 2, "link_rate": "100G"}, faults=[{"step": 2, "switch": "p1s1", "do": "down"}]
    )
    experiment["traffic"][0] |= {"folder": str(work.folder), "patience": "20s"}
    result = work.run(experiment)
    if result.failure:
        raise Wrong(f"the job failed: {result.failure}", "Change only all_reduce.")
    if len(losses := _losses(result)) < 2 or not losses[-1] < 0.8 * losses[0]:
        raise Wrong("the loss did not fall.", "Change only all_reduce.")


def draw(rng: Random) -> Experiments:
    leaves, spines, plane = rng.randint(3, 4), rng.randint(2, 3), rng.randint(1, 2)
    topology = {
        "planes": 2,
        "leaves": leaves,
        "spines": spines,
        "hosts_per_leaf": 1,
        "link_rate": f"{rng.randrange(50, 105, 5)}G",
    }
    fault = {
        "step": rng.randint(2, 5),
        "link": [f"p{plane}l1", f"p{plane}s{rng.randint(1, spines)}"],
        "do": "down",
    }
    hosts = [f"h{number}" for number in range(1, leaves + 1)]
    mine = _experiment(
        hosts, topology, seed=rng.randint(1, 9999), faults=[fault], capture=[["h1", "p1l1"], ["h1", "p2l1"]]
    )
    mine["traffic"][0]["command"] += f" {rng.randint(550, 950) / 1000}"  # the learning rate
    return {MINE: mine}


def _resent_frames(personal: Personal) -> int:
    names = Names(personal.fabric)
    with TemporaryDirectory() as scratch:
        personal.run(MINE, out=Path(scratch, "run"))
        frames = (each for file in Path(scratch, "run/capture").iterdir() for each in read_capture(file))
        return sum("RESENT" in summarize(each.frame, each.length, names).text for each in frames)


SUMS = [reduces, gathers, is_thrifty]
LESSON = Lesson(
    9,
    "training",
    "A real job",
    75,
    draw,
    [
        Question(
            "worst_step",
            f"How long is the worst step in `mrclab run {MINE}`?",
            "time",
            lambda personal: personal.run(MINE).programs[0].step_max_s or 0.0,
            "It is in the summary's line that starts with `training`.",
            needs=SUMS,
        ),
        Question(
            "loss",
            "What is the model's loss in the last step of that run?",
            "number",
            lambda personal: _losses(personal.run(MINE))[-1],
            "Each host prints it as it ends. It is the model's error, and counts no packets.",
            tolerance=0.001,
            needs=SUMS,
        ),
        Question(
            "resent_frames",
            "How many frames in that run's two captures, together, are resent data?",
            "count",
            _resent_frames,
            "Count both directions. The filter is `mrc.bth.rtx == 1 && mrc.reth`, and `mrclab decode` says RESENT.",
            needs=SUMS,
        ),
    ],
    {PROGRAM: TRAIN},
    [*SUMS, learns],
)
