"""Lab 4: the responder's part: placement, the cumulative PSN, duplicates and the SACK's bitmap."""

from collections.abc import Iterable
from random import Random

from mrclab.course.lesson import Experiments, Lesson, Question, Starter, Work, Wrong, check
from mrclab.fabric.graph import load_fabric
from mrclab.hosts import wire
from mrclab.hosts.agent import Agent
from mrclab.hosts.memory import Buffer
from mrclab.hosts.mrc.transport import MrcQueuePair
from mrclab.hosts.wire import BITMAP_BITS, AckHeader, SackHeader, WriteHeader
from mrclab.spec.transport import TransportSpec

TRANSPORT = "responder.py:MyMrc"
ROCE = "transport=roce"
MTU, PACKETS, FIRST_PSN = 256, 256, 100

RESPONDER = Starter(
    "hosts/mrc/responder.py",
    {
        "place": "# TODO 1: put the payload, if there is one, at its address. Refuse the packet if memory does.",
        "track": """
            # TODO 2: note this PSN in self.arrived, and move cack past all that is now in order.
            if psn == self.arrived.cack + 1:
                self.arrived.advance()
        """,
        "duplicate": "# TODO 3: if this PSN has arrived before, count it, answer it, and go no further.",
        "bitmap": "return self.arrived.cack, 0  # TODO 4: choose where the bitmap starts, and fill it in.",
    },
    tail='''

from mrclab.hosts.mrc.transport import Mrc


class MyMrc(Mrc):
    """MRC with the responder above. An experiment names it as `responder.py:MyMrc`."""

    responder_class = Responder
''',
    ours=[
        f"mrclab.hosts.mrc.responder:Responder.{name}"
        for name in ("on_write", "_place", "_track", "_choose_bitmap")
    ],
)


class LoneResponder:
    """h3 with a student's responder, in the middle of one long write. The check plays the requester."""

    def __init__(self, work: Work) -> None:
        spec = TransportSpec(name=work.plugin(TRANSPORT), params={"first_psn": FIRST_PSN})
        fabric = load_fabric({"planes": 1, "mtu": MTU})
        self.sender, self.agent = (Agent(fabric, name, spec, 1, False) for name in ("h1", "h3"))
        local, remote = self.agent.new_endpoint(), self.sender.new_endpoint()
        self.agent.connect(local, remote, "write")
        self.sender.connect(remote, local, "write")
        self.qp, sending = self.agent.qps[local.qpn], self.sender.qps[remote.qpn]
        assert isinstance(self.qp, MrcQueuePair) and isinstance(sending, MrcQueuePair)
        self.route = sending.peer.route(0)
        self.memory = Buffer(MTU * PACKETS)
        self.region = self.agent.register(self.memory)
        self.arrived: list[int] = []

    def give(self, psn: int, slot: int = 0, fill: int = 1, key: int | None = None) -> list[wire.Packet]:
        """A packet that asks for a SACK, with `fill` in each byte, for the `slot`th MTU of memory."""
        region = self.region
        headers = WriteHeader.pack(1, 0, region.address + slot * MTU, key or region.key, region.size)
        self.arrived.append(psn)
        return self.send(wire.WRITE_MIDDLE, psn, headers, bytes([fill]) * MTU)

    def sack_for(self, psn: int) -> SackHeader:
        sacks = _sacks(self.give(psn))
        if not sacks:
            raise Wrong(
                f"{self.story}, no SACK came, though {psn} asked for one.", "Mend the checks above first."
            )
        return sacks[0]

    def send(self, opcode: int, psn: int, headers: bytes, payload: bytes) -> list[wire.Packet]:
        """Gives the answers."""
        qpn = self.qp.local.qpn
        frame = self.route.frame(wire.DSCP_TRIMMABLE, opcode, qpn, wire.ACK_REQUEST, psn, headers, payload)
        self.agent.receive(frame, 1, 0.0)
        answers = [wire.parse(out, self.sender.nic.address) for _, _, out in self.agent.poll(0.0)]
        return [answer for answer in answers if answer]

    def holds(self, slot: int, fill: int) -> bool:
        return self.memory.read(slot * MTU, MTU) == bytes([fill]) * MTU

    def duplicates(self) -> int:
        return self.qp.stats.duplicates

    @property
    def story(self) -> str:
        return f"in a write that starts at PSN {FIRST_PSN}, after {_listed(self.arrived)} arrived"


def _listed(psns: Iterable[int]) -> str:
    return ", ".join(map(str, psns)) or "nothing"


def _sacks(answers: list[wire.Packet]) -> list[SackHeader]:
    return [SackHeader(each, near=FIRST_PSN) for each in answers if each.opcode == wire.SACK]


@check("each packet lands at its own address, as it arrives", 2)
def places(work: Work) -> None:
    for psn, slot in ((102, 7), (100, 5)):
        lone = LoneResponder(work)
        lone.give(psn, slot, fill=psn)
        if not lone.holds(slot, psn):
            raise Wrong(
                f"{lone.story}, the payload of {psn} is not at the address in its RETH.",
                "Hand the payload to self.nic.memory.place at once, whatever is still missing.",
            )
        if lone.memory.data.count(0) != MTU * (PACKETS - 1):
            raise Wrong(
                "bytes outside the packet's payload were written.", "Place the payload, and nothing else."
            )


@check("a write with the wrong key, or out of bounds, is refused")
def refuses(work: Work) -> None:
    for what, slot, key in (("with the wrong key", 0, 7), ("past the end of its region", PACKETS, None)):
        lone = LoneResponder(work)
        answers = lone.give(100, slot, key=key)
        syndromes = [AckHeader(each).syndrome for each in answers if each.opcode == wire.ACK]
        if wire.NAK_REMOTE_ACCESS not in syndromes:
            raise Wrong(
                f"a packet {what} got no NAK_REMOTE_ACCESS.", "If `place` gives False, call self.refuse."
            )
        if _sacks(answers):
            raise Wrong(f"a packet {what} was refused, and yet got a SACK.", "Return None after refusing it.")
    lone = LoneResponder(work)
    lone.send(wire.WRITE_ONLY, 100, WriteHeader.pack(1, 0, 0, 0, 0), b"")
    if lone.qp.error:
        raise Wrong(
            "an empty write was refused.",
            "It touches no memory, so it needs no key. Place only a payload that is not empty.",
        )


@check("the cumulative PSN moves up to the first gap", 2)
def tracks(work: Work) -> None:
    for order in ((100, 101), (102, 101, 104, 100, 103), (101, 103, 100, 106, 102, 105, 104)):
        lone = LoneResponder(work)
        for psn in order:
            sack = lone.sack_for(psn)
            cack = next(n for n in range(FIRST_PSN, 200) if n not in lone.arrived) - 1
            if sack.cack != cack:
                raise Wrong(
                    f"{lone.story}, cack is {sack.cack}, not {cack}.",
                    "cack promises that all up to it has arrived, so it never passes a gap."
                    if sack.cack > cack
                    else "A packet that fills a gap lets cack pass all those held behind it, not only one.",
                )
            held = sum(n > cack for n in lone.arrived)
            if sack.ooo_count != held:
                raise Wrong(
                    f"{lone.story}, the responder knows of {sack.ooo_count} beyond cack, not {held}.",
                    "Note every packet that arrives, in order or not.",
                )


@check("a duplicate is answered, but never placed again", 2)
def spots_duplicates(work: Work) -> None:
    for again, hint in (
        (100, "All up to cack has arrived."),
        (101, "cack itself has arrived."),
        (103, "A packet beyond cack may have arrived before too."),
    ):
        lone = LoneResponder(work)
        for psn in (100, 101, 103):
            lone.give(psn, psn)
        story = f"{lone.story}, a second copy of {again}"
        if lone.duplicates():
            raise Wrong(f"{lone.story}, one was counted as a duplicate.", "Test before you note the PSN.")
        answers = lone.give(again, again, fill=2)
        if lone.holds(again, 2):
            raise Wrong(f"{story} was placed again.", f"{hint} Return before it is placed.")
        if lone.duplicates() != 1:
            raise Wrong(
                f"{story} was not counted as a duplicate.", f"{hint} Add 1 to self.qp.stats.duplicates."
            )
        if not _sacks(answers):
            raise Wrong(f"{story} got no SACK.", "It was resent because no answer got through. Answer again.")
        if again <= 101 and all(each.opcode != wire.ACK for each in answers):
            raise Wrong(
                f"{story} got no ACK.", "The ACK of its message may be what was lost. Call self._send_ack."
            )
        lone.give(102, 102)
        if lone.duplicates() != 1:
            raise Wrong("102 filled a gap, but was taken for a duplicate.", "Late is not the same as twice.")


@check("a SACK's bitmap starts in the right place, and says what has arrived", 2)
def reports(work: Work) -> None:
    for order in ((100, 102, 105, 101), (102, 170, 171, 240, 104, 100)):
        lone = LoneResponder(work)
        unreported = FIRST_PSN - 1
        for psn in order:
            sack = lone.sack_for(psn)
            start = max(min(unreported, max(lone.arrived) - BITMAP_BITS), sack.cack)
            if sack.bitmap_start != start:
                raise Wrong(
                    f"{lone.story}, the bitmap starts at {sack.bitmap_start}, not {start}.",
                    _hint_for_start(sack, max(lone.arrived)),
                )
            window = range(start, start + BITMAP_BITS)
            said = [n for n in window if (sack.bitmap >> (n - start)) & 1]
            true = [n for n in window if n < FIRST_PSN or n in lone.arrived]
            if said != true:
                raise Wrong(
                    f"{lone.story}, a bitmap from {start} reported {_listed(said)}, not {_listed(true)}.",
                    "Bit i stands for the PSN i after the bitmap's start.",
                )
            unreported = window.stop


def _hint_for_start(sack: SackHeader, highest: int) -> str:
    if sack.bitmap_start < sack.cack:
        return "It never starts below cack, which speaks for those PSNs already."
    if sack.bitmap_start > max(highest - BITMAP_BITS, sack.cack):
        return f"It starts no later than {BITMAP_BITS} below the highest PSN, unless cack is later."
    return "It starts at the lowest PSN not yet reported, so that SACKs in turn cover all that has come."


@check("a write arrives whole over lossy links, with little resent")
def survives_loss(work: Work) -> None:
    experiment = {
        "topology": {"planes": 2, "link_rate": "100G"},
        "transport": work.plugin(TRANSPORT),
        "timeout": "2ms",
        "traffic": [{"from": "h1", "to": "h3", "size": "2MiB"}],
        "faults": [{"link": "uplinks", "do": "loss", "fraction": "1%"}],
    }
    result = work.run(experiment)
    (flow,), lost = result.flows, result.faults[0].packets_hit or 0
    if not flow.verified:
        raise Wrong("h3's memory did not end up with each byte written once.", "Mend the checks above first.")
    if (flow.retransmits or 0) > 2 * lost:
        raise Wrong(
            f"{flow.retransmits:,} packets were resent, for {lost:,} lost.",
            "The requester resends whatever the SACKs leave out.",
        )


def draw(rng: Random) -> Experiments:
    spines = rng.randint(3, 6)
    experiment = {
        "engine": "sim",
        "seed": rng.randint(1, 9999),
        "topology": {
            "planes": 1,
            "spines": spines,
            "link_rate": "100G",
            "link_overrides": [
                {"link": ["p1l1", f"p1s{rng.randint(1, spines)}"], "delay": f"{rng.randint(2, 5)}us"}
            ],
        },
        "traffic": [{"from": "h1", "to": "h3", "size": f"{rng.randrange(3072, 5120, 64)}KiB"}],
        "faults": [{"link": "uplinks", "do": "loss", "fraction": f"{rng.randint(5, 10) / 10}%"}],
    }
    return {"mine.yaml": experiment}


RESPONDS = [places, tracks, spots_duplicates, reports]
LESSON = Lesson(
    4,
    "placement",
    "Out-of-order placement and SACKs",
    60,
    draw,
    [
        Question(
            "reordered",
            "How many packets arrive ahead of a lower PSN, in `mrclab run mine.yaml`?",
            "count",
            lambda personal: personal.run("mine.yaml").flows[0].out_of_order or 0,
            "It is the summary's column `reordered`.",
            needs=RESPONDS,
        ),
        Question(
            "resent",
            "How many packets are resent?",
            "count",
            lambda personal: personal.run("mine.yaml").flows[0].retransmits or 0,
            "It is the summary's column `resent`.",
            needs=RESPONDS,
        ),
        Question(
            "resent_roce",
            f"And how many with --set {ROCE}, whose responder takes packets only in order?",
            "count",
            lambda personal: personal.run("mine.yaml", ROCE).flows[0].retransmits or 0,
            "Run it again with that option, and read the same column.",
        ),
        Question(
            "goodput_roce",
            "What is the goodput, with that option?",
            "rate",
            lambda personal: personal.run("mine.yaml", ROCE).flows[0].goodput_bps or 0,
            "It is in the same row.",
        ),
    ],
    {"responder.py": RESPONDER},
    [places, refuses, tracks, spots_duplicates, reports, survives_loss],
    own_code={"mine.yaml": {"transport": TRANSPORT}},
)
