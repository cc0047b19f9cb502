"""The packet tests of p4/mrc.p4: frames for p1l1 of the default fabric, and what should become of them.

Nothing depends on time or chance. A `busy` port takes hours to send one byte, so its backlog is simply
the bytes sent so far, and its two ECN thresholds are equal.
"""

from dataclasses import dataclass, field, replace
from ipaddress import IPv6Address

from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import ICMPv6EchoRequest, IPv6
from scapy.layers.l2 import ARP, Ether

from mrclab.controller.entries import Controller
from mrclab.fabric import addresses
from mrclab.fabric.graph import load_fabric
from mrclab.fabric.program import Entry

SWITCH = "p1l1"
H1, H2, S1, S2 = PORTS = (1, 2, 3, 4)
TRIMMABLE, RETRANSMITTED, TRIMMED, TRIMMED_LAST_HOP, CONTROL = 4, 8, 12, 16, 46
NOT_ECT, ECT, CE = 0, 2, 3
TRIM_BYTES, PROBE_BYTES, SMALL_BYTES = 122, 134, 154
OTHER = {"no_trim": 1, "trimmable": 46, "resent": 12, "trimmed": 47, "trimmed_last_hop": 4, "control": 48}
SHARED = {"resent": TRIMMABLE, "trimmed_last_hop": TRIMMED}
FRAME_BYTES = 200
MARK_ABOVE, FULL_ABOVE = (
    100,
    300,
)  # bytes of backlog: a shorter second frame is marked, and the third is too many

FABRIC = load_fabric("default")
MAC = addresses.PORT_MAC.hex(":")
ETHERNET = Ether(src=MAC, dst=MAC)
UP, DOWN = ("p1l1", "p1s1", "p1l2", "h3"), ("p1l1", "h2")


@dataclass(frozen=True)
class Case:
    frames: list[bytes]  # in order, all into port H1
    expected: list[tuple[int, bytes] | None] | None  # for each, its port and bytes; None: see the test
    counted: dict[str, dict[int, int]] = field(default_factory=dict)  # packets, by counter and port
    busy: bool = False
    topology: dict[str, object] = field(default_factory=dict)

    def entries(self) -> list[Entry]:
        fabric = load_fabric(FABRIC.topology.plain() | self.topology)
        entries = Controller(fabric, 1e-6).entries(SWITCH)
        return [self._timeless(entry) if entry.table == "port_config" else entry for entry in entries]

    def _timeless(self, entry: Entry) -> Entry:
        byte_time = 2**52 if self.busy else 0
        params = {**entry.params, "time_per_byte": byte_time, "queue_limit": FULL_ABOVE * byte_time}
        if params["mark_from"] < 2**64 - 1:  # the controller's choice of where to mark stays
            params["mark_from"] = params["mark_all_from"] = MARK_ABOVE * byte_time
        return replace(entry, params=params)


def address(name):
    return str(FABRIC.hosts[name].address)


def sprayed(path, dscp=TRIMMABLE, ecn=ECT, hops=64, size=FRAME_BYTES, cut=None):
    """An MRC-like frame with `path` still to go; or, with `cut`, that frame trimmed to so many bytes."""
    target = str(IPv6Address(addresses.usid_address([FABRIC.usid(name) for name in path])))
    inner = IPv6(src=address("h1"), dst=address("h3")) / UDP(sport=49152, dport=4791, chksum=0)
    payload = bytes(inner / bytes(n % 251 for n in range(size - 102)))[: (cut or size) - 54]
    outer = IPv6(src=address("h1"), dst=target, tc=dscp << 2 | ecn, nh=41, hlim=hops)
    return bytes(ETHERNET / outer / payload)


def passed(path, **fields):
    """What `sprayed` gives, one switch later."""
    return sprayed(path[1:], hops=63, **fields)


def plain(target, segment, hops=64):
    return bytes(ETHERNET / IPv6(src=address("h1"), dst=target, hlim=hops) / segment)


def dropped(counter, *frames):
    return Case(list(frames), [None] * len(frames), {counter: {H1: len(frames)}})


def into_full_port(path, frames, expected, counted, **topology):
    """Two frames fill the port first."""
    port = S1 if path == UP else H2
    filler = {"dscp": 0, "ecn": NOT_ECT}
    return Case(
        [sprayed(path, **filler)] * 2 + frames,
        [(port, frame) if frame else None for frame in [passed(path, **filler)] * 2 + expected],
        {name: {port: count} for name, count in counted.items()},
        busy=True,
        topology=topology,
    )


def behind_a_longer_frame(path, ecn_before, ecn_after):
    port, size = S1 if path == UP else H2, FRAME_BYTES + 50
    return Case(
        [sprayed(path, size=size), sprayed(path, ecn=ecn_before)],
        [(port, passed(path, size=size)), (port, passed(path, ecn=ecn_after))],
        {"forwarded": {port: 2}} | ({"marked": {port: 1}} if ecn_after == CE else {}),
        busy=True,
    )


VIA_S2 = ("p1l1", "p1s2", "p1l2", "h4")
LONGEST = ("p1l1", "p1s1", "p1l2", "p1s2", "p1l1", "h2")
PING = ICMPv6EchoRequest(id=1, seq=1, data=b"mrclab")
SEGMENTS = [UDP(sport=49152 + n, dport=4791) for n in range(12)] + [TCP(sport=n, dport=80) for n in range(4)]
URGENT = (CONTROL, TRIMMED, TRIMMED_LAST_HOP)

CASES = {
    "own SID is shifted out": Case([sprayed(UP)], [(S1, passed(UP))], {"forwarded": {S1: 1}}),
    "the next uSID picks the port": Case(
        [sprayed(VIA_S2), sprayed(DOWN), sprayed(("p1l1", "h1"))],
        [(S2, passed(VIA_S2)), (H2, passed(DOWN)), (H1, passed(("p1l1", "h1")))],
        {"forwarded": {H1: 1, H2: 1, S2: 1}},
    ),
    "a full address shifts in zeros": Case(
        [sprayed(LONGEST)], [(S1, passed(LONGEST))], {"forwarded": {S1: 1}}
    ),
    "a full-size frame": Case(
        [sprayed(UP, size=4234)], [(S1, passed(UP, size=4234))], {"forwarded": {S1: 1}}
    ),
    "another switch's SID": dropped("dropped_not_my_sid", sprayed(UP[1:]), sprayed(("p2l1", "p1s1"))),
    "no such neighbour": dropped("dropped_no_usid_route", sprayed(("p1l1", "h3")), sprayed(("p1l1",))),
    "hop limit spent": dropped(
        "dropped_hop_limit", sprayed(UP, hops=1), sprayed(UP, hops=0), plain(address("h2"), PING, hops=1)
    ),
    "one hop left": Case([sprayed(UP, hops=2)], [(S1, sprayed(UP[1:], hops=1))], {"forwarded": {S1: 1}}),
    "not IPv6": dropped(
        "dropped_not_ipv6",
        bytes(ETHERNET / IP(src="192.0.2.1", dst="192.0.2.2") / UDP()),
        bytes(ETHERNET / ARP(hwsrc=MAC, psrc="192.0.2.1", pdst="192.0.2.2")),
    ),
    "runt": dropped("dropped_not_ipv6", sprayed(UP)[:15], sprayed(UP)[:53]),
    "plain IPv6 to a host below": Case(
        [plain(address("h2"), PING)], [(H2, plain(address("h2"), PING, hops=63))], {"forwarded": {H2: 1}}
    ),
    "plain IPv6 cut off in its ports": Case(
        [plain(address("h2"), SEGMENTS[0])[:56]],
        [(H2, plain(address("h2"), SEGMENTS[0], hops=63)[:56])],
        {"forwarded": {H2: 1}},
    ),
    "plain IPv6 to nowhere": dropped("dropped_no_ipv6_route", plain("fd00:0:9::9", PING)),
    "ECMP": Case([plain(address("h3"), segment) for segment in SEGMENTS * 2], None),
    "a backlog marks": behind_a_longer_frame(UP, ECT, CE),
    "no mark without ECT": behind_a_longer_frame(UP, NOT_ECT, NOT_ECT),
    "no mark on the last hop": behind_a_longer_frame(DOWN, ECT, ECT),
    "no mark with ECN off": replace(behind_a_longer_frame(UP, ECT, ECT), topology={"ecn": False}),
    "no mark behind one frame of its own length": Case(
        [sprayed(UP)] * 2, [(S1, passed(UP))] * 2, {"forwarded": {S1: 2}}, busy=True
    ),
    "each port has its own backlog": Case(
        [sprayed(UP), sprayed(VIA_S2)],
        [(S1, passed(UP)), (S2, passed(VIA_S2))],
        {"forwarded": {S1: 1, S2: 1}},
        busy=True,
    ),
    "a full uplink trims": into_full_port(
        UP,
        [sprayed(UP), sprayed(UP, dscp=RETRANSMITTED)],
        [passed(UP, dscp=TRIMMED, cut=TRIM_BYTES)] * 2,
        {"forwarded": 4, "trimmed": 2},
    ),
    "the last hop trims with its own code point": into_full_port(
        DOWN,
        [sprayed(DOWN)],
        [passed(DOWN, dscp=TRIMMED_LAST_HOP, cut=TRIM_BYTES)],
        {"forwarded": 3, "trimmed": 1},
    ),
    "control and trimmed packets pass a full port": into_full_port(
        UP,
        [sprayed(UP, dscp=dscp) for dscp in URGENT],
        [passed(UP, dscp=dscp) for dscp in URGENT],
        {"forwarded": 5},
    ),
    "a probe, or any frame as small, is never trimmed": into_full_port(
        DOWN,
        [sprayed(DOWN, size=size) for size in (TRIM_BYTES, PROBE_BYTES, SMALL_BYTES, SMALL_BYTES + 1)],
        [
            *(passed(DOWN, size=size) for size in (TRIM_BYTES, PROBE_BYTES, SMALL_BYTES)),
            passed(DOWN, size=SMALL_BYTES + 1, dscp=TRIMMED_LAST_HOP, cut=TRIM_BYTES),
        ],
        {"forwarded": 6, "trimmed": 1},
    ),
    "nor is it dropped": into_full_port(
        DOWN,
        [sprayed(DOWN, dscp=0, size=size) for size in (SMALL_BYTES, SMALL_BYTES + 1)],
        [passed(DOWN, dscp=0, size=SMALL_BYTES), None],
        {"forwarded": 3, "dropped_queue_full": 1},
    ),
    "other DSCPs are trimmed, passed and dropped": into_full_port(
        UP,
        [sprayed(UP, dscp=dscp) for dscp in (46, 12, 47, 4, 48, 1, 8, 16)],
        [
            *[passed(UP, dscp=47, cut=TRIM_BYTES)] * 2,
            *(passed(UP, dscp=dscp) for dscp in (47, 4, 48)),
            *[None] * 3,
        ],
        {"forwarded": 7, "trimmed": 2, "dropped_queue_full": 3},
        dscp=OTHER,
    ),
    "the last hop's code point can be another": into_full_port(
        DOWN,
        [sprayed(DOWN, dscp=46)],
        [passed(DOWN, dscp=4, cut=TRIM_BYTES)],
        {"forwarded": 3, "trimmed": 1},
        dscp=OTHER,
    ),
    "the optional classes can be done without": into_full_port(
        DOWN,
        [sprayed(DOWN, dscp=dscp) for dscp in (TRIMMABLE, RETRANSMITTED, TRIMMED_LAST_HOP)],
        [passed(DOWN, dscp=TRIMMED, cut=TRIM_BYTES), None, None],
        {"forwarded": 3, "trimmed": 1, "dropped_queue_full": 2},
        dscp=SHARED,
    ),
    "what cannot be trimmed is dropped": into_full_port(
        UP, [sprayed(UP, dscp=0)], [None], {"forwarded": 2, "dropped_queue_full": 1}
    ),
    "with trimming off a full port drops": into_full_port(
        UP, [sprayed(UP)], [None], {"forwarded": 2, "dropped_queue_full": 1}, trimming=False
    ),
}
