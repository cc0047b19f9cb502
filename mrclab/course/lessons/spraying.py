"""Lab 3: ECMP collisions, and two path policies."""

from collections import Counter
from collections.abc import Sequence
from random import Random

import yaml

from mrclab.course.lesson import Check, Experiments, Lesson, Personal, Question, Starter, Work, Wrong, check
from mrclab.fabric.graph import load_fabric
from mrclab.hosts.context import Context
from mrclab.hosts.ev import Ev
from mrclab.hosts.policies import Feedback, Outcome, PathPolicy
from mrclab.inputs.plugins import load_class
from mrclab.inputs.units import format_rate
from mrclab.results.result import Result

ROCE, REPS = "transport=roce", "transport.policy=policies.py:Reps"

POLICIES = Starter(
    "hosts/policies/builtin.py",
    {
        "round-robin": """
            def __init__(self, context: Context) -> None:
                super().__init__(context)
                # TODO 1: what you must remember between packets.

            def choose(self, evs: Sequence[Ev], now: float) -> Ev:
                return evs[0]  # TODO 1: take this plane's EVs in turn.
        """,
        "reps": """
            def __init__(self, context: Context) -> None:
                super().__init__(context)
                # TODO 2: for each plane, a store of EVs to use again.

            def choose(self, evs: Sequence[Ev], now: float) -> Ev:
                return evs[0]  # TODO 2: take an EV out of the store, or else draw one.

            def feedback(self, ev: Ev, feedback: Feedback, now: float) -> None:
                pass  # TODO 2: store the EV if its packet was delivered with no mark.
        """,
    },
    ours=[
        f"mrclab.hosts.policies:{name}"
        for name in ("RoundRobin.choose", "Rotation.choose", "Reps.choose", "Reps.feedback")
    ],
)


class LonePolicy:
    """A student's policy, and two planes of eight EVs. The check plays the transport."""

    def __init__(self, work: Work, name: str) -> None:
        policy: type[PathPolicy] = load_class(work.plugin(f"policies.py:{name}"), {}, PathPolicy)
        context = Context(
            rng=Random(1),
            params=policy.defaults,
            record=lambda name, value, now: None,
            rate_bps=200e9,
            base_rtt_s=10e-6,
            packet_bytes=4180,
            trimming=True,
        )
        self.name, self.policy = name, policy(context)
        paths = load_fabric({"planes": 2, "spines": 8}).paths("h1", "h3")
        evs = [Ev(number, path.plane, path) for number, path in enumerate(paths)]
        self.first, self.second = ([ev for ev in evs if ev.plane == plane] for plane in (1, 2))

    def choose(self, evs: Sequence[Ev]) -> Ev:
        offered = list(evs)
        ev = self.policy.choose(offered, 0.0)
        if offered != list(evs):
            raise Wrong(
                f"{self.name}.choose changed `evs`.", "That list is the transport's own. Only read it."
            )
        if not isinstance(ev, Ev):
            raise Wrong(f"{self.name}.choose returned {ev!r}.", "Return one of `evs` itself, not its index.")
        if ev not in evs:
            raise Wrong(
                f"{self.name} chose EV {ev.number} of plane {ev.plane}, which was not offered.",
                "The offer is of one plane, and leaves out paths that are resting or evicted. Test `ev in evs`.",
            )
        ev.packets += 1
        return ev

    def tell(self, ev: Ev, outcome: Outcome) -> None:
        self.policy.feedback(ev, Feedback(outcome), 0.0)


def _expect_even(evs: Sequence[Ev], chosen: Sequence[Ev], when: str, hint: str) -> None:
    counts = Counter(chosen)
    if max(loads := [counts[ev] for ev in evs]) - min(loads) > 1:
        raise Wrong(f"{when}, {len(evs)} paths carried {', '.join(map(str, loads))} packets.", hint)


def _run(work: Work, file: str, policy: str) -> Result:
    """The lab's own copy of the experiment, whatever the student has done to theirs."""
    experiment = yaml.safe_load((LESSON.folder / file).read_text(encoding="utf-8"))
    transport = {**experiment["transport"], "policy": work.plugin(f"policies.py:{policy}")}
    return work.run({**experiment, "transport": transport, "timeout": "5ms"})


def _expect_slowest(result: Result, least_bps: float, hint: str) -> None:
    slowest_bps = min(flow.goodput_bps or 0 for flow in result.flows)
    if not result.passed or slowest_bps < least_bps:
        raise Wrong(
            f"the slowest write got {format_rate(slowest_bps)}, where {format_rate(least_bps)} is within reach.",
            hint,
        )


@check("RoundRobin loads a plane's paths evenly", 2)
def sprays_evenly(work: Work) -> None:
    lone = LonePolicy(work, "RoundRobin")
    chosen = [lone.choose(lone.first) for _ in range(64)]
    for packets in (64, 8):
        _expect_even(
            lone.first,
            chosen[:packets],
            f"of the first {packets} packets",
            "Use each EV once before any is used again. Random draws are even only in the long run.",
        )


@check("RoundRobin copes with several planes, and with an offer that shrinks")
def keeps_planes_apart(work: Work) -> None:
    lone = LonePolicy(work, "RoundRobin")
    chosen = [lone.choose(evs) for _ in range(64) for evs in (lone.first, lone.second)]
    for evs in (lone.first, lone.second):
        _expect_even(
            evs,
            chosen,
            "with two planes taking turns",
            "Keep one turn for each plane, `evs[0].plane`. With one for both, each sees only every other value.",
        )
    for _ in lone.first:  # wherever its turn stands when the offer shrinks
        for evs in (lone.first,) * 7 + (lone.first[2:5], lone.first[7:]):
            lone.choose(evs)


@check("four sprayed writes do not collide")
def avoids_collisions(work: Work) -> None:
    result = _run(work, "collide.yaml", "RoundRobin")
    _expect_slowest(
        result, 85e9, "Run collide.yaml. A queue builds wherever a path gets more than its share."
    )


@check("Reps reuses a path once for each clean delivery, and otherwise explores", 2)
def recycles(work: Work) -> None:
    lone = LonePolicy(work, "Reps")
    if len({lone.choose(lone.first) for _ in range(64)}) < 6:
        raise Wrong(
            "with no feedback yet, Reps left most of the 8 paths untried.",
            "When the store is empty, draw with `self.context.rng.choice(evs)`.",
        )
    for ev in lone.first * 2:
        lone.tell(ev, Outcome.DELIVERED)
        lone.choose(lone.second)
        if (chosen := lone.choose(lone.first)) is not ev:
            raise Wrong(
                f"EV {ev.number} had just delivered a packet, but its plane's next one took EV {chosen.number}.",
                "Store it in `feedback`, under `ev.plane`, and take it out of the store when you use it.",
            )
    if len({lone.choose(lone.first) for _ in range(64)}) < 6:
        raise Wrong(
            "with no more deliveries, Reps kept to the same paths.",
            "One delivery pays for one packet: take the EV out of the store when you use it.",
        )


@check("Reps does not reuse a path that is congested, or is not offered")
def drops_bad_paths(work: Work) -> None:
    for outcome in (Outcome.MARKED, Outcome.TRIMMED, Outcome.LOST):
        lone, reused = LonePolicy(work, "Reps"), 0
        for _ in range(64):
            lone.tell(ev := lone.choose(lone.first), outcome)
            reused += (after := lone.choose(lone.first)) is ev
            lone.tell(after, outcome)
        if reused > 32:
            raise Wrong(
                f"after a packet was {outcome.value}, the next took the same path {reused} times in 64.",
                "Store an EV only for Outcome.DELIVERED. Even a packet that arrives with a mark has met a queue.",
            )
    lone = LonePolicy(work, "Reps")
    for ev in lone.first[:3]:
        lone.tell(ev, Outcome.DELIVERED)
    lone.choose(lone.first[3:])


@check("Reps steers round a slow link")
def avoids_a_slow_link(work: Work) -> None:
    result = _run(work, "slow.yaml", "Reps")
    _expect_slowest(result, 78e9, "Run slow.yaml with Reps. A path should get packets as it delivers them.")
    if (used := min(flow.paths_used or 0 for flow in result.flows)) < 3:
        raise Wrong(
            f"a write used only {used} of the 4 paths, so it missed the slow link and the other write by luck.",
            "Explore when the store is empty.",
        )


def draw(rng: Random) -> Experiments:
    width = rng.randint(4, 6)
    targets = rng.sample(range(width + 1, 2 * width + 1), width - 1)
    size = f"{rng.randrange(2048, 3072, 64)}KiB"
    experiment = {
        "engine": "sim",
        "seed": rng.randint(1, 9999),
        "topology": {
            "planes": 1,
            "leaves": 2,
            "spines": width,
            "hosts_per_leaf": width,
            "link_rate": "100G",
            "queue_limit": f"{rng.randrange(192, 320, 8)}KiB",
        },
        "traffic": [{"from": f"h{n}", "to": f"h{to}", "size": size} for n, to in enumerate(targets, 1)],
        "faults": [
            {"link": ["p1l1", f"p1s{rng.randint(1, width)}"], "do": "slow", "rate": f"{rng.randint(15, 40)}G"}
        ],
    }
    return {"mine.yaml": experiment}


def _slowest(key: str, text: str, needs: Sequence[Check], *overrides: str) -> Question:
    def answer(personal: Personal) -> float:
        changes = (
            overrides if personal.folder else [each.replace("policies.py:Reps", "reps") for each in overrides]
        )
        return min(flow.goodput_bps for flow in personal.run("mine.yaml", *changes).flows)

    return Question(key, text, "rate", answer, "It is the least figure in the goodput column.", needs=needs)


SPRAYS = [sprays_evenly, keeps_planes_apart]
LESSON = Lesson(
    3,
    "spraying",
    "Why spray",
    75,
    draw,
    [
        _slowest(
            "slowest_roce",
            f"What is the slowest flow's goodput, in `mrclab run mine.yaml --set {ROCE}`?",
            (),
            ROCE,
        ),
        _slowest("slowest_round_robin", "And with no --set, which uses your RoundRobin?", SPRAYS),
        _slowest("slowest_reps", f"And with --set {REPS}?", [recycles, drops_bad_paths], REPS),
        Question(
            "marks_round_robin",
            "How many packets do the switches mark, with no --set?",
            "count",
            lambda personal: personal.run("mine.yaml").switch_counters.get("marked", 0),
            "It is in the summary's line on the switches.",
            needs=SPRAYS,
        ),
    ],
    {"policies.py": POLICIES},
    [sprays_evenly, keeps_planes_apart, avoids_collisions, recycles, drops_bad_paths, avoids_a_slow_link],
    own_code={
        "mine.yaml": {
            "transport": {"name": "mrc", "policy": "policies.py:RoundRobin", "params": {"throttling": False}}
        }
    },
)
