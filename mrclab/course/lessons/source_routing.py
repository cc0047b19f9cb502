"""Lab 2: the uSID shift, in P4."""

from ipaddress import IPv6Address
from random import Random

from mrclab.course.bench import PROGRAM, Bench
from mrclab.course.folder import p4_starters
from mrclab.course.lesson import Experiments, Lesson, Personal, Question, Starter, Work, Wrong, check
from mrclab.fabric.addresses import LOCATOR_BYTES, usid_address

USID = Starter(
    "p4/include/usid.p4",
    {
        "shift": "// TODO 1: take this switch's uSID out of ipv6.dst, and move the others up.",
        "apply": """
            // TODO 2: a packet that is not addressed to this switch must not be routed.
            my_sid.apply();
            usid_route.apply();
        """,
    },
)


def _shown(address: bytes) -> str:
    return str(IPv6Address(address))


@check("a leaf sends the packet to the next uSID", 2)
def forwards(work: Work) -> None:
    bench = Bench(work, "p1l1")
    usids = [bench.fabric.usid(node) for node in ("p1l1", "p1s2", "p1l2", "h3")]
    sent = bench.send(address := usid_address(usids))
    if sent is None and bench.count("dropped_no_usid_route"):
        raise Wrong(
            f"p1l1 dropped a packet for [{_shown(address)}]: after the shift, its first 48 bits named no neighbour.",
            "Bits 127 to 96 must stay, and bits 95 to 80 must become the next uSID. `mrclab stf --trace` shows yours.",
        )
    if sent is None:
        raise Wrong(f"p1l1 dropped a packet for [{_shown(address)}].", "Apply usid_route when my_sid hits.")
    if sent.peer != "p1s2":
        raise Wrong(
            f"a packet for [{_shown(address)}] went to {sent.peer}, not p1s2.",
            "Take out one uSID of 16 bits.",
        )


@check("the rest of the path moves up, and zeros follow it", 2)
def keeps_the_path(work: Work) -> None:
    bench = Bench(work, "p1l1")
    usids = [bench.fabric.usid("p1l1"), bench.fabric.usid("p1s1"), 0x1C01, 0x1804, 0x1003, 0x0FED]
    sent, wanted = bench.send(address := usid_address(usids)), usid_address(usids[1:])
    if sent is None:
        raise Wrong(f"p1l1 dropped a packet for [{_shown(address)}].", "Get the first check right first.")
    if sent.destination != wanted:
        hint = "All five later uSIDs move up by 16 bits, not only the next."
        if sent.destination[:14] == wanted[:14]:
            hint = "The last 16 bits must become zero: that is how a path ends."
        elif not sent.destination.startswith(LOCATOR_BYTES):
            hint = "The first 32 bits are the locator block, and never change."
        raise Wrong(
            f"[{_shown(address)}] left as [{_shown(sent.destination)}], not [{_shown(wanted)}].", hint
        )


@check("a packet for another switch is dropped")
def drops_strangers(work: Work) -> None:
    bench = Bench(work, "p1l1")
    address = usid_address([bench.fabric.usid(node) for node in ("p1s1", "p1l2", "h3")])
    if sent := bench.send(address):
        raise Wrong(
            f"p1l1 sent a packet for [{_shown(address)}] on to {sent.peer}, though its first uSID is not p1l1's.",
            "`my_sid.apply().hit` is true only for the switch's own uSID.",
        )


@check("a write crosses the fabric on every path")
def carries_a_write(work: Work) -> None:
    experiment = {"traffic": [{"from": "h1", "to": "h3", "size": "256KiB"}], "timeout": "2s"}
    result = work.run(experiment, p4=work.folder / PROGRAM)
    drops = {name: count for name, count in result.switch_counters.items() if name.startswith("dropped")}
    if not result.passed or drops:
        counted = ", ".join(f"{count:,} {name}" for name, count in drops.items()) or "no drops"
        raise Wrong(
            f"{result.flows[0].bytes:,} bytes of 262,144 reached h3. The switches counted {counted}.",
            "At the prompt of `mrclab topo --engine sim --p4 p4/mrc.p4`, `trace h1 h3` shows where a packet ends.",
        )


def draw(rng: Random) -> Experiments:
    planes, leaves, spines, per_leaf = (
        rng.randint(3, 6),
        rng.randint(3, 6),
        rng.randint(2, 5),
        rng.randint(2, 4),
    )
    first, second = rng.sample(range(leaves), 2)
    source, target = (f"h{leaf * per_leaf + rng.randint(1, per_leaf)}" for leaf in (first, second))
    plane = rng.randint(1, planes)
    link = [f"p{plane}s{rng.randint(1, spines)}", f"p{plane}l{second + 1}"]
    experiment = {
        "engine": "sim",
        "topology": {
            "planes": planes,
            "leaves": leaves,
            "spines": spines,
            "hosts_per_leaf": per_leaf,
            "link_rate": "100G",
        },
        "traffic": [{"from": source, "to": target, "size": f"{rng.randrange(2048, 6144, 64)}KiB"}],
        "faults": [{"at": f"{rng.randint(5, 15)}us", "link": link, "do": "down"}],
    }
    return {"mine.yaml": experiment}


def _address(personal: Personal, shifts: int) -> str:
    """Of the path over the failed link."""
    experiment = personal.experiments["mine.yaml"]
    (write,), (fault,) = experiment["traffic"], experiment["faults"]
    path = next(
        p for p in personal.fabric.paths(write["from"], write["to"]) if fault["link"][0] in p.switches
    )
    return _shown(
        usid_address([personal.fabric.usid(node) for node in (*path.switches, write["to"])][shifts:])
    )


LESSON = Lesson(
    2,
    "source-routing",
    "Source routing",
    60,
    draw,
    [
        Question(
            "address_sent",
            "In mine.yaml, one path crosses the link that fails. What address does the sender give its packets?",
            "address",
            lambda personal: _address(personal, 0),
            "It names the sender's leaf, the spine, the receiver's leaf and the receiver.",
        ),
        Question(
            "address_on_link",
            "What is the address of such a packet as it enters the failed link?",
            "address",
            lambda personal: _address(personal, 2),
            "Count the switches that have shifted it by then.",
        ),
        Question(
            "packets_lost",
            "How many packets does the fault hit, in `mrclab run mine.yaml`?",
            "count",
            lambda personal: personal.run("mine.yaml").faults[0].packets_hit or 0,
            "The summary's line for the fault says how many it hit.",
            needs=[forwards, keeps_the_path],
        ),
    ],
    p4_starters(usid=USID),
    [forwards, keeps_the_path, drops_strangers, carries_a_write],
    own_code={"mine.yaml": {"p4": PROGRAM}},
)
