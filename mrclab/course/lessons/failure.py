"""Lab 6: eviction and probing, in Python."""

from random import Random

from mrclab.course.lesson import Experiments, Lesson, Personal, Question, Starter, Work, Wrong, check
from mrclab.fabric.graph import load_fabric
from mrclab.hosts.ev import Ev, State
from mrclab.hosts.mrc.paths import LOSSY_LOSSES, LOSSY_PACKETS
from mrclab.hosts.mrc.transport import MrcQueuePair
from mrclab.hosts.nic import Nic
from mrclab.hosts.transport import Endpoint, transport_class
from mrclab.inputs.units import format_time
from mrclab.results.result import Result
from mrclab.spec.transport import TransportSpec

TRANSPORT = "paths.py:MyMrc"
TOPOLOGY = {"planes": 2, "leaves": 2, "spines": 4, "link_rate": "100G"}
OUTAGE_S = 150e-6

PATHS = Starter(
    "hosts/mrc/paths.py",
    {
        "loss": """
            # TODO: weigh the evidence, by the four rules in README.md, and call self.evict if it is enough.
        """,
        "probes": """
            # TODO: give every evicted EV, and note that each now owes an answer.
            return []
        """,
        "reply": """
            # TODO: count the answer, and call self._restore once there are enough in a row.
        """,
    },
    tail='''

from mrclab.hosts.mrc.transport import Mrc


class MyMrc(Mrc):
    """MRC with the class above. An experiment asks for it with `transport: paths.py:MyMrc`."""

    paths_class = PathSet
''',
    ours=[f"mrclab.hosts.mrc.paths:PathSet.{name}" for name in ("on_loss", "due_probes", "on_probe_reply")],
)


class Sender:
    """The student's PathSet, at h1, with no fabric. A check tells it of losses and answers, as a requester would."""

    def __init__(self, work: Work, **params: int) -> None:
        spec = TransportSpec.check({"name": work.plugin(TRANSPORT), "params": params})
        transport = transport_class(spec)(Nic(load_fabric(TOPOLOGY), "h1", 1, real_time=False), spec)
        qp = transport.connect(Endpoint("h1", 256, 0), Endpoint("h3", 257, 0), "check", 0.0)
        qp.start_sending(0.0)
        assert isinstance(qp, MrcQueuePair) and qp.requester
        self.paths, self.board, self.interval_s = (
            qp.requester.paths,
            qp.requester.board,
            qp.peer.timing.answer_s,
        )
        self.evs = [ev for ev in self.paths.evs if ev.plane == 1]
        self.now = 1.0

    def lose(self, ev: Ev, silent: bool = True, certain: bool = True, sent_at: float | None = None) -> bool:
        """True if the path is then evicted."""
        self.now += self.interval_s
        sent_at = sent_at or self.now - self.interval_s / 2
        ev.packets += 1
        ev.losses += 1
        if not silent:
            self.board.delivered(ev, sent_at + self.interval_s / 4)
        self.paths.on_loss(ev, sent_at, certain, self.now)
        return ev.state is State.ASSUMED_BAD

    def evict(self, *evs: Ev) -> None:
        for ev in evs:
            self.paths.evict(ev, "silent", self.now)

    def due(self) -> list[Ev]:
        self.now += self.interval_s
        if (due := self.paths.due_probes()) is None:
            raise Wrong("due_probes gave None.", "Return the EVs to probe, even if there are none.")
        return list(due)

    def probe(self, ev: Ev, answers: str, stalled: bool = False) -> bool:
        """Each digit is an interval, and how many answers come in it. True if the path is then restored."""
        for count in answers:
            if ev.state is State.ASSUMED_BAD and ev not in self.due():
                raise Wrong("an evicted path got no probe.", "due_probes must give it in every interval.")
            for _ in range(int(count)):
                self.board.delivered(ev, self.now)
                self.paths.on_probe_reply(ev, stalled, self.now)
        return ev.state is State.GOOD


def _outage(work: Work) -> Result:
    experiment = {
        "topology": TOPOLOGY,
        "transport": work.plugin(TRANSPORT),
        "timeout": "2ms",
        "traffic": [{"pattern": "write", "from": "h1", "to": "h3", "duration": "350us"}],
        "faults": [{"at": "20us", "for": format_time(OUTAGE_S), "link": ["p1l1", "p1s1"], "do": "down"}],
    }
    result = work.run(experiment)
    if not result.flows[0].evictions:
        raise Wrong(
            f"a dead uplink took {result.faults[0].packets_hit} packets, but no path was evicted.",
            "on_loss must call self.evict.",
        )
    return result


@check("a dead path is evicted", 2)
def evicts(work: Work) -> None:
    result = _outage(work)
    sender = Sender(work)
    sender.evict(*sender.evs[:2])
    if not sender.lose(sender.evs[2]):
        raise Wrong(
            "a silent path stayed in use after a certain loss, with half of its plane evicted.",
            "Rule 4: one loss is enough for a silent path, even if its plane cannot spare it.",
        )
    sender = Sender(work)
    if not any(sender.lose(sender.evs[0], certain=False) for _ in range(2)):
        raise Wrong(
            "a silent path stayed in use after two uncertain losses in a row.",
            "Rules 2 and 3: count ev.misses first. The second is enough.",
        )
    if (avoided_s := result.faults[0].last_data_after_s or 0) > OUTAGE_S / 2:
        raise Wrong(
            f"data still went into a dead uplink {format_time(avoided_s)} after it failed.",
            "An evicted path may return only when its probes are answered.",
        )


@check("a lossy path is evicted")
def evicts_the_lossy(work: Work) -> None:
    sender = Sender(work)
    if not sender.lose(sender.evs[0], silent=False):
        raise Wrong(
            "a path that lost a packet stayed in use, though its plane had three others.",
            "Rule 4: a stray loss is enough while the plane can spare the path.",
        )
    sender.evict(sender.evs[1])
    if not any(sender.lose(sender.evs[2], silent=False) for _ in range(LOSSY_LOSSES)):
        raise Wrong(
            f"a path that lost {LOSSY_LOSSES} packets in {LOSSY_PACKETS} stayed in use, with half of its plane evicted.",
            "Rule 4: call self._note_loss(ev), and then ask self._is_lossy(ev).",
        )


@check("a healthy path is not")
def keeps_the_healthy(work: Work) -> None:
    sender = Sender(work)
    if not sender.lose(sender.evs[0]):
        raise Wrong(
            "not even a silent path is evicted, so this cannot be judged yet.", "Write on_loss first."
        )
    if sender.lose(sender.evs[1], certain=False):
        raise Wrong(
            "one uncertain loss evicted a path. The packet may have arrived, and only its SACK been lost.",
            "Rule 3: without `certain`, it takes two misses.",
        )
    sender.lose(sender.evs[2], silent=False, certain=False)
    if sender.lose(sender.evs[2], certain=False):
        raise Wrong(
            "two uncertain losses evicted a path that delivered a packet between them.",
            "Rule 2: only a silent loss is a miss.",
        )
    sender = Sender(work)
    sender.evict(*sender.evs[:2])
    if sender.lose(sender.evs[2], silent=False):
        raise Wrong(
            "one stray loss evicted a path that still delivers, with half of its plane gone already.",
            "Rule 4: if it is neither silent nor lossy, ask self._can_spare(ev).",
        )
    sender = Sender(work)
    ev, sent_at = sender.evs[0], sender.now
    sender.paths.set_plane(1, False, sender.now)
    sender.now += sender.interval_s
    sender.paths.set_plane(1, True, sender.now)
    if sender.lose(ev, sent_at=sent_at):
        raise Wrong(
            "a path was evicted again for a packet that was sent before it was restored.",
            "Rule 1: compare sent_at with ev.restored_at.",
        )


@check("evicted paths are probed, and no others")
def probes(work: Work) -> None:
    sender = Sender(work)
    sender.evict(*(evicted := sender.evs[:2]))
    wanted = sorted(ev.number for ev in evicted)
    for interval in (1, 2, 3):
        if (due := sorted(ev.number for ev in sender.due())) != wanted:
            raise Wrong(
                f"EVs {wanted} are evicted, but in interval {interval} the probes went to {due or 'none'}.",
                "Give each EV of self.bad once per call, whether or not its last probe was answered.",
            )


@check("a path returns only after enough answers in a row", 2)
def waits_for_a_run(work: Work) -> None:
    def restored(answers: str, needed: int = 3, stalled: bool = False) -> bool:
        sender = Sender(work, probes_to_restore=needed)
        sender.evict(sender.evs[0])
        return sender.probe(sender.evs[0], answers, stalled)

    if restored("11"):
        raise Wrong(
            "a path returned before its third answer.", "Count ev.good_probes up to ev.probes_needed."
        )
    if not restored("00111"):
        raise Wrong(
            "a path was still evicted after three answers in a row.",
            "An answer clears ev.probe_unanswered. Call self._restore when ev.good_probes reaches ev.probes_needed.",
        )
    if restored("11011"):
        raise Wrong(
            "a path returned after two answers, a lost probe, and two answers: never three in a row.",
            "In due_probes, an EV whose last probe is still unanswered starts again from 0.",
        )
    if restored("003"):
        raise Wrong(
            "a path returned on three late answers that all came in one interval.",
            "Count an answer only while ev.probe_unanswered is set.",
        )
    if restored("1111", needed=5) or not restored("11111", needed=5):
        raise Wrong(
            "a path that needs five answers did not return on its fifth.",
            "Use ev.probes_needed: it grows for a link that flaps.",
        )
    if not restored("1", stalled=True):
        raise Wrong(
            "a stalled queue pair did not take the first path that answered.",
            "With `stalled`, one is enough.",
        )
    sender = Sender(work)
    try:
        sender.probe(sender.evs[0], "1", stalled=True)
    except KeyError:
        raise Wrong(
            "an answer restored a path that was never evicted. A quiet sender probes good paths too.",
            "Ignore the answer unless ev.state is State.ASSUMED_BAD.",
        ) from None


@check("a repaired link carries data again")
def returns(work: Work) -> None:
    result = _outage(work)
    if result.faults[0].reused_after_s is None:
        raise Wrong(
            f"no data went over the uplink after its repair. The sender sent {result.flows[0].probes} probes.",
            "due_probes must give the evicted EVs, and on_probe_reply must call self._restore.",
        )
    if not result.passed:
        raise Wrong(
            f"the write failed: {result.error or result.flows[0].error}.", "Change only the marked parts."
        )


def draw(rng: Random) -> Experiments:
    spines, compute_us = rng.randint(2, 4), rng.randrange(40, 120, 5)
    topology = {
        "planes": 2,
        "leaves": 2,
        "spines": spines,
        "link_rate": "100G",
        "link_delay": f"{rng.randrange(600, 1500, 50)}ns",
    }
    plane, spine, seed = rng.randint(1, 2), rng.randint(1, spines), rng.randint(1, 9999)
    write = {
        "engine": "sim",
        "seed": seed,
        "topology": topology,
        "transport": {"name": "mrc", "params": {"probes_to_restore": rng.randint(2, 4)}},
        "traffic": [{"pattern": "write", "from": "h1", "to": "h3", "duration": "650us"}],
        "faults": [
            {
                "at": f"{rng.randint(30, 60)}us",
                "for": f"{rng.randint(120, 180)}us",
                "link": [f"p{plane}l{rng.randint(1, 2)}", f"p{plane}s{spine}"],
                "do": "down",
            }
        ],
    }
    job = {
        "engine": "sim",
        "seed": seed,
        "topology": dict(topology),
        # With 16 QPs on each of the ring's four connections, some are all but sure to hash to the spine.
        "transport": {
            "name": "roce",
            "convergence": f"{rng.randrange(400, 1500, 50)}us",
            "params": {"qps": 16},
        },
        "traffic": [
            {
                "pattern": "training",
                "hosts": ["h1", "h3", "h2", "h4"],
                "size": f"{rng.randrange(512, 1025, 128)}KiB",
                "steps": 2,
                "compute": f"{compute_us}us",
            }
        ],
        "faults": [{"step": 2, "at": f"{compute_us + 10}us", "switch": f"p{plane}s{spine}", "do": "down"}],
    }
    return {"mine.yaml": write, "my-job.yaml": job}


def _worst_step_s(personal: Personal, *overrides: str) -> float:
    return personal.run("my-job.yaml", *overrides).jobs[0].step_max_s or 0.0


LESSON = Lesson(
    6,
    "failure",
    "Failure",
    90,
    draw,
    [
        Question(
            "avoided_after",
            "In `mrclab run mine.yaml`, how long after the link fails is the last data sent into it?",
            "time",
            lambda personal: personal.run("mine.yaml").faults[0].last_data_after_s or 0.0,
            "It is in the summary's line on the fault.",
            needs=[evicts, keeps_the_healthy],
        ),
        Question(
            "reused_after",
            "How long after its repair does it carry data again?",
            "time",
            lambda personal: personal.run("mine.yaml").faults[0].reused_after_s or 0.0,
            "It is in the same line.",
            needs=[waits_for_a_run, returns],
        ),
        Question(
            "worst_step_roce",
            f"In `mrclab versus my-job.yaml --against {TRANSPORT}`, how long is RoCE's worst step, with the fault?",
            "time",
            _worst_step_s,
            "It is in brackets, in the column `with faults`.",
        ),
        Question(
            "worst_step_mrc",
            "And that of MRC, with your code?",
            "time",
            lambda personal: _worst_step_s(personal, f"transport={TRANSPORT if personal.folder else 'mrc'}"),
            "It is in the same column.",
            needs=[evicts, keeps_the_healthy],
        ),
    ],
    {"paths.py": PATHS},
    [evicts, evicts_the_lossy, keeps_the_healthy, probes, waits_for_a_run, returns],
    own_code={"mine.yaml": {"transport": {"name": TRANSPORT}}},
)
