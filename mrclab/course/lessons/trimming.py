"""Lab 5: trimming, in P4."""

from random import Random

from mrclab.course.bench import PROGRAM, Bench, Sent
from mrclab.course.folder import p4_starters
from mrclab.course.lesson import Experiments, Lesson, Question, Starter, Work, Wrong, check
from mrclab.fabric.addresses import usid_address
from mrclab.hosts import wire

TRIM_BYTES = 122
ETHERNET_AND_IPV6_BYTES = 54
NO_TRIMMING = "topology.trimming=false"

QUEUE = Starter(
    "p4/include/queue.p4",
    {
        "trim": """
            // TODO: the queue is full. If the packet is trimmable and this port trims (trim_dscp is
            // not 0), trim the packet. Drop it, as below, only otherwise.
            dropped_queue_full.count(port);
            mark_to_drop(std);
            length = 0;
        """
    },
)


class FullPort(Bench):
    """p1l1, with its queue toward one neighbour just over the limit."""

    def __init__(self, work: Work, toward: str, trimming: bool = True) -> None:
        super().__init__(work, "p1l1", queue_limit="8KiB", mtu=1024, trimming=trimming)
        self.address = usid_address([self.fabric.usid(node) for node in ("p1l1", toward)])
        self.port = self.fabric.wire("p1l1", toward).port
        for _ in range(self.fabric.queue_limit // self.fabric.frame_bytes + 1):
            if (sent := self.send(self.address)) is None or len(sent.frame) != self.fabric.frame_bytes:
                raise Wrong(
                    "a packet was cut or dropped before the queue was full.", "Change only the marked part."
                )

    def trimmed(self, dscp: int = wire.DSCP_TRIMMABLE) -> Sent:
        if (sent := self.send(self.address, dscp)) is None:
            if dscp == wire.DSCP_TRIMMABLE_RETX:
                raise Wrong("a resent packet was dropped at a full queue.", "Resent data may be trimmed too.")
            raise Wrong(
                "a trimmable packet was dropped at a full queue.", "Call truncate(), and not mark_to_drop()."
            )
        return sent


@check("a full queue cuts data to its headers", 2)
def cuts(work: Work) -> None:
    bench = FullPort(work, "p1s1")
    for dscp in (wire.DSCP_TRIMMABLE, wire.DSCP_TRIMMABLE_RETX):
        sent = bench.trimmed(dscp)
        if len(sent.frame) != TRIM_BYTES:
            raise Wrong(
                f"the packet left with {len(sent.frame):,} bytes, not {TRIM_BYTES}.",
                "Call truncate(TRIM_BYTES).",
            )
        if sent.payload_length != TRIM_BYTES - ETHERNET_AND_IPV6_BYTES:
            raise Wrong(
                f"its IPv6 header claims {sent.payload_length:,} bytes of payload, "
                f"but {TRIM_BYTES - ETHERNET_AND_IPV6_BYTES} are left.",
                "payload_length counts what follows the IPv6 header.",
            )
    if (counted := bench.count("trimmed")) != 2:
        raise Wrong(f"the counter `trimmed` says {counted} after two trims.", "Count each once, at its port.")


@check("a trimmed packet says where it was trimmed")
def labels(work: Work) -> None:
    for toward, wanted, name in (
        ("p1s1", wire.DSCP_TRIMMED, "trimmed"),
        ("h2", wire.DSCP_TRIMMED_LASTHOP, "trimmed_last_hop"),
    ):
        if (dscp := FullPort(work, toward).trimmed().dscp) != wanted:
            raise Wrong(
                f"toward {toward}, a trimmed packet has class {dscp}, not {wanted} ({name}).",
                "The controller tells each port its class, in trim_dscp. Only a trim before the last hop blames the path.",
            )


@check("it overtakes the queue, and adds only its own length to the backlog")
def overtakes(work: Work) -> None:
    bench = FullPort(work, "p1s1")
    before = bench.switch.register("drained_at", bench.port)
    if not bench.trimmed().priority:
        raise Wrong(
            "the trimmed packet waits behind all the data, so the sender hears late.", "Set std.priority."
        )
    queued = (bench.fabric.queue_limit // bench.fabric.frame_bytes + 1) * bench.fabric.frame_bytes
    if (
        added := round((bench.switch.register("drained_at", bench.port) / before - 1) * queued)
    ) != TRIM_BYTES:
        raise Wrong(
            f"the port's backlog grew by {added:,} bytes for a packet of {TRIM_BYTES}.",
            "The end of the control adds `length` to the backlog. Set it to what really leaves.",
        )


@check("what may not be trimmed is dropped")
def drops_the_rest(work: Work) -> None:
    bench = FullPort(work, "p1s1")
    if bench.send(bench.address, wire.DSCP_NO_TRIM):
        raise Wrong(
            "a packet of class 0, such as TCP's, got through a full queue. Its receiver cannot use half a packet.",
            "Trim only what is trimmable: MRC's data, new or resent.",
        )
    bench = FullPort(work, "p1s1", trimming=False)
    if bench.send(bench.address):
        raise Wrong(
            "a port with trimming off let a packet through a full queue.", "Such a port's trim_dscp is 0."
        )


@check("an incast evicts no path")
def calms_an_incast(work: Work) -> None:
    experiment = {
        "topology": {"link_rate": "100G", "leaves": 3},
        "traffic": [{"pattern": "incast", "to": "h1", "size": "1MiB"}],
    }
    result = work.run(experiment, p4=work.folder / PROGRAM)
    (incast,) = result.traffic
    if not result.passed or incast.evictions or not incast.trims:
        raise Wrong(
            f"the senders heard of {incast.trims:,} trims, and evicted {incast.evictions:,} healthy paths.",
            "A packet that vanishes looks like a failed path. Each must arrive whole, or trimmed and labelled so.",
        )


def draw(rng: Random) -> Experiments:
    planes, per_leaf = rng.choice([2, 4]), rng.randint(3, 5)
    plane = rng.randint(1, planes)
    experiment = {
        "engine": "sim",
        "seed": rng.randint(1, 9999),
        "topology": {
            "planes": planes,
            "leaves": 2,
            "spines": 4,
            "hosts_per_leaf": per_leaf,
            "link_rate": "100G",
            "queue_limit": f"{rng.randrange(40, 100, 4)}KiB",
        },
        "traffic": [{"pattern": "incast", "to": "h1", "size": f"{rng.randrange(768, 1536, 64)}KiB"}],
        "faults": [{"link": [f"p{plane}l2", f"p{plane}s{rng.randint(1, 4)}"], "do": "down"}],
    }
    return {"mine.yaml": experiment}


TRIMS = [cuts, labels, overtakes]
LESSON = Lesson(
    5,
    "trimming",
    "Trimming",
    75,
    draw,
    [
        Question(
            "trims",
            "How many packets do the switches trim, in `mrclab run mine.yaml`?",
            "count",
            lambda personal: personal.run("mine.yaml").switch_counters["trimmed"],
            "It is in the summary's line on the switches.",
            needs=TRIMS,
        ),
        Question(
            "evictions",
            "How many evictions do all the senders make together? One uplink really is down.",
            "count",
            lambda personal: personal.run("mine.yaml").traffic[0].evictions or 0,
            "Add up the summary's column.",
            needs=TRIMS,
        ),
        Question(
            "evictions_without",
            f"And how many with --set {NO_TRIMMING}?",
            "count",
            lambda personal: personal.run("mine.yaml", NO_TRIMMING).traffic[0].evictions or 0,
            "Run it again with that option, and add up the same column.",
            needs=[drops_the_rest],
        ),
        Question(
            "goodput_without",
            "What is the senders' goodput together, with that option?",
            "rate",
            lambda personal: personal.run("mine.yaml", NO_TRIMMING).traffic[0].goodput_bps,
            "It is in the line under the table.",
            needs=[drops_the_rest],
        ),
    ],
    p4_starters(queue=QUEUE),
    [cuts, labels, overtakes, drops_the_rest, calms_an_incast],
    own_code={"mine.yaml": {"p4": PROGRAM}},
)
