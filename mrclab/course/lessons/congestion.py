"""Lab 8: a congestion controller, and PFC's victim."""

from math import isclose
from random import Random
from typing import Any

import yaml

from mrclab.course.lesson import Experiments, Lesson, Personal, Question, Starter, Work, Wrong, check
from mrclab.hosts.congestion import Ack, CongestionController
from mrclab.hosts.context import Context
from mrclab.inputs.plugins import load_class
from mrclab.inputs.units import format_rate
from mrclab.results.result import Result

CONTROLLER, MINE, PAUSED = "controller.py:Aimd", "mine.yaml", "my-pfc.yaml"
PACKET, RTT_S = 4000, 10e-6

AIMD = Starter(
    "hosts/congestion/aimd.py",
    {
        "ack": "pass  # TODO 2: halve the window if this SACK tells of a queue. Otherwise let it grow.",
        "halve": "# TODO 1: halve self.cwnd, at most once in a round trip, and not below one packet.",
    },
    ours=[
        f"mrclab.hosts.congestion:{name}"
        for name in ("Aimd.on_ack", "Aimd.halve", "Nscc.on_ack", "Nscc.on_trim", "Nscc.on_loss")
    ],
)


class LoneController:
    """A student's, which starts with a window of 48 packets. The check plays the transport."""

    def __init__(self, work: Work) -> None:
        controller: type[CongestionController] = load_class(work.plugin(CONTROLLER), {}, CongestionController)
        rate_bps = 32 * 8 * PACKET / RTT_S
        self.own: Any = controller(
            Context(Random(1), controller.defaults, lambda *_: None, rate_bps, RTT_S, PACKET, True)
        )

    def ack(
        self, rtts: float, packets: int = 1, marked: bool = False, delay_rtts: float | None = 0.0
    ) -> None:
        delay_s = None if delay_rtts is None else delay_rtts * RTT_S
        self.own.on_ack(Ack(packets * PACKET, 0, marked, delay_s, None), rtts * RTT_S)

    def trim(self, rtts: float) -> None:
        self.own.on_trim(PACKET, True, 0, None, rtts * RTT_S)

    def expect(self, packets: float, story: str, hint: str, slack: float = 1e-6) -> None:
        if not isclose(found := self.own.cwnd / PACKET, packets, abs_tol=slack):
            raise Wrong(f"{story}, the window is {found:.4g} packets, not {packets:.4g}.", hint)


@check("a trim halves the window, once in a round trip", 2)
def halves(work: Work) -> None:
    lone = LoneController(work)
    lone.trim(5)
    lone.expect(24, "from 48 packets, after one trim", "Divide self.cwnd by two.")
    for rtts in (5.3, 5.6, 5.9):
        lone.trim(rtts)
    lone.expect(24, "after three more trims in the same round trip", "Compare `now` with self.halved_at.")
    lone.trim(6.1)
    lone.expect(
        12, "after a trim 1.1 round trips after the first", "Set self.halved_at only when you do halve."
    )
    for rtts in range(8, 28, 2):
        lone.trim(rtts)
    lone.expect(1, "after ten more round trips with trims", "A window is never under self.packet_bytes.")


@check("a mark or a long delay does the same")
def hears_of_queues(work: Work) -> None:
    for story, signal in (
        ("a marked SACK", {"marked": True}),
        ("a delay of 0.6 round trips", {"delay_rtts": 0.6}),
    ):
        lone = LoneController(work)
        lone.ack(5, **signal)
        lone.expect(
            24,
            f"from 48 packets, after {story}",
            "Call self.halve for a mark, or a delay over self.target_s.",
        )
        lone.ack(5.5, **signal)
        lone.expect(24, "after another in the same round trip", "Such a SACK never makes the window grow.")


@check("otherwise it grows by a packet for each window delivered", 2)
def grows(work: Work) -> None:
    for each, delay_rtts in ((1, 0.0), (4, 0.4), (2, None)):
        lone = LoneController(work)
        lone.own.cwnd = 24 * PACKET
        for _ in range(24 // each):
            lone.ack(5, each, delay_rtts=delay_rtts)
        story = f"from 24 packets, after all 24 were acknowledged {each} at a time with no queue"
        lone.expect(
            25, story, "Each SACK adds packet_bytes * ack.bytes / cwnd, even if it measures no delay.", 0.05
        )
    lone = LoneController(work)
    lone.ack(5, 16)
    lone.expect(48, "from its largest, after a SACK with no queue", "Keep it at or under self.most_bytes.")


@check("an incast keeps the link busy, with few trims")
def calms_an_incast(work: Work) -> None:
    experiment = yaml.safe_load((LESSON.folder / "incast.yaml").read_text(encoding="utf-8"))
    result = work.run(
        experiment | {"transport": {"name": "mrc", "cc": work.plugin(CONTROLLER)}, "timeout": "5ms"}
    )
    (incast,), packets = result.traffic, sum(flow.first_copies for flow in result.flows)
    if not result.passed or incast.goodput_bps < 80e9:
        raise Wrong(
            f"the senders had {format_rate(incast.goodput_bps)} together, where 80 Gb/s is within reach.",
            "A window that never grows back leaves the link idle once the first senders have finished.",
        )
    if (incast.trims or 0) > packets / 4:
        raise Wrong(
            f"{incast.trims:,} trims for {packets:,} packets is too many.", "Mend the checks above first."
        )


def draw(rng: Random) -> Experiments:
    per_leaf, seed = rng.randint(3, 4), rng.randint(1, 9999)
    topology = {
        "planes": 1,
        "leaves": 3,
        "spines": 2,
        "hosts_per_leaf": per_leaf,
        "link_rate": f"{rng.randrange(50, 105, 5)}G",
    }
    senders = rng.sample(range(per_leaf + 1, 3 * per_leaf), rng.randint(4, 5))
    duration = f"{rng.randrange(600, 900, 20)}us"

    def experiment(transport: dict[str, Any]) -> dict[str, Any]:
        traffic = [
            {"name": "victim", "from": f"h{3 * per_leaf}", "to": "h2", "duration": duration},
            {
                "pattern": "incast",
                "from": [f"h{each}" for each in sorted(senders)],
                "to": "h1",
                "duration": duration,
            },
        ]
        return {
            "engine": "sim",
            "seed": seed,
            "topology": topology,
            "transport": transport,
            "traffic": traffic,
        }

    return {
        MINE: experiment({"name": "mrc", "cc": "aimd"}),
        PAUSED: experiment({"name": "roce", "params": {"pfc": True, "dcqcn": False, "qps": 8}}),
    }


def _victims_bps(result: Result) -> float:
    return next(entry.goodput_bps for entry in result.traffic if entry.name == "victim")


def _pauses(personal: Personal) -> int:
    pfc = personal.run(PAUSED).pfc
    return pfc.pauses if pfc else 0


CONTROLS = [halves, hears_of_queues, grows]
LESSON = Lesson(
    8,
    "congestion",
    "Congestion",
    75,
    draw,
    [
        Question(
            "victim_pfc",
            f"What is the victim's goodput in `mrclab run {PAUSED}`?",
            "rate",
            lambda personal: _victims_bps(personal.run(PAUSED)),
            "It is in the summary's line that starts with `victim`.",
        ),
        Question(
            "pauses",
            "How many pauses are there in that run?",
            "count",
            _pauses,
            "It is in the summary's line on PFC.",
        ),
        Question(
            "victim",
            f"What is the victim's goodput in `mrclab run {MINE}`, with your controller?",
            "rate",
            lambda personal: _victims_bps(personal.run(MINE)),
            "It is in the summary's line that starts with `victim`.",
            needs=CONTROLS,
        ),
        Question(
            "trims",
            "How many packets do the switches trim in that run?",
            "count",
            lambda personal: personal.run(MINE).switch_counters["trimmed"],
            "It is in the summary's line on the switches.",
            needs=CONTROLS,
        ),
    ],
    {"controller.py": AIMD},
    [halves, hears_of_queues, grows, calms_an_incast],
    own_code={MINE: {"transport": {"cc": CONTROLLER}}},
)
