"""What marks this lab. A student's folder gets every file beside it, but not this one or solution/."""

from random import Random
from typing import Any

from mrclab.course import Lesson, Question, Work, Wrong, check

POLICY = "policy.py:Fewest"


def experiment(policy: str, spine: int, gbps: int, size: str) -> dict[str, Any]:
    return {
        "engine": "sim",
        "topology": {"planes": 1, "spines": 4, "link_rate": "100G", "uplink_rate": "75G"},
        "transport": {"name": "mrc", "policy": policy, "params": {"throttling": False}},
        "traffic": [{"from": "h1", "to": "h3", "size": size}, {"from": "h2", "to": "h4", "size": size}],
        "faults": [{"link": ["p1l1", f"p1s{spine}"], "do": "slow", "rate": f"{gbps}G"}],
    }


def draw(rng: Random) -> dict[str, dict[str, Any]]:
    """One student's experiments, by file name. They run in the student's folder."""
    return {
        "mine.yaml": experiment(POLICY, rng.randint(1, 4), rng.randint(5, 20), f"{rng.randint(500, 999)}KiB")
    }


@check("on a healthy fabric, no queue grows long enough to mark", points=3)
def spreads(work: Work) -> None:
    healthy = experiment(work.plugin(POLICY), 1, 75, "1MiB") | {"faults": []}
    if marked := work.run(healthy).switch_counters["marked"]:
        raise Wrong(f"{marked} packets were marked.", "Do you count each packet that you send?")


LESSON = Lesson(
    number=11,
    slug="shortest-queue",
    title="The shortest queue",
    minutes=30,
    draw=draw,
    checks=[spreads],
    questions=[
        Question(
            key="goodput",
            text="What is h1's goodput in `mrclab run mine.yaml`?",
            kind="rate",
            answer=lambda personal: personal.run("mine.yaml").flows[0].goodput_bps,
            hint="It is in the summary's first row.",
            needs=[spreads],
        )
    ],
)
