"""Two agents joined in memory, with no switches: a test decides what happens to each frame."""

import heapq
import itertools

from mrclab.fabric.graph import load_fabric
from mrclab.hosts import layers, wire
from mrclab.hosts.agent import Agent
from mrclab.hosts.memory import Buffer, Pattern
from mrclab.hosts.transfer import Transfer
from mrclab.hosts.verbs import Write
from mrclab.spec.transport import TransportSpec

MTU = 4096


def ev_of(frame):
    return int.from_bytes(frame[16:18])


def opcode_of(frame):
    return frame[102]


def psn_of(frame):
    return int.from_bytes(frame[111:114])


def is_packet(psn):
    return lambda frame: wire.is_data(frame) and psn_of(frame) == psn


def cut(*evs):
    return lambda frame: None if ev_of(frame) in evs else frame


def with_class(frame, dscp=None, ecn=None):
    word = int.from_bytes(frame[14:18])
    if dscp is not None:
        word = word & ~(0x3F << 22) | dscp << 22
    if ecn is not None:
        word = word & ~(3 << 20) | ecn << 20
    return frame[:14] + word.to_bytes(4) + frame[18:]


def trimmed(frame, dscp=wire.DSCP_TRIMMED):
    frame = with_class(frame, dscp)
    return frame[:18] + (68).to_bytes(2) + frame[20:122]


def marked(frame):
    return with_class(frame, ecn=3)


def once(condition, change):
    """A `forward` hook that changes the first frame for which `condition` holds."""
    hits = []

    def hook(frame):
        if hits or not condition(frame):
            return frame
        hits.append(frame)
        return change(frame)

    hook.hits = hits
    return hook


class TwoHosts:
    """h1 writes to h3. `forward` and `backward` give the frame that arrives, or None to lose it."""

    def __init__(self, topology="default", seed=1, policy=None, cc=None, **params):
        self.fabric = load_fabric(topology)
        spec = TransportSpec(policy=policy, cc=cc, params={"first_psn": 0, **params})
        self.a, self.b = (Agent(self.fabric, name, spec, seed, False) for name in ("h1", "h3"))
        self.forward = self.backward = lambda frame: frame
        self.extra_delay = lambda frame: 0
        self.rtt = self.fabric.base_rtt_s
        self.now = 0.0
        self.sent = []  # (time, frame), from h1
        self.answers = []  # from h3
        self.events = []
        self._flying = []
        self._order = itertools.count()
        self._free_at = {}
        self.qp, self.peer_qp = self.connect()

    def connect(self, name="flow"):
        local, remote = self.a.new_endpoint(), self.b.new_endpoint()
        self.a.connect(local, remote, name)
        self.b.connect(remote, local, name)
        return self.a.qps[local.qpn], self.b.qps[remote.qpn]

    def write(self, size, duration=None, qp=None):
        self.target = Pattern(size, 7)
        self.region = self.b.register(self.target)
        self.a.now = self.now
        self.a.start_transfer((qp or self.qp).local.qpn, Transfer(self.region, 7, duration))
        return self.target

    def post(self, data, immediate=None, id=0):
        """One work request, to memory of its own at h3. Returns that memory."""
        memory = Buffer(len(data))
        region = self.b.register(memory)
        self.qp.post(Write(Buffer(data), 0, len(data), region.address, region.key, immediate, id), self.now)
        return memory

    def stream(self):
        self.write(2**40, duration=1e9)

    def run(self, seconds=60, until=lambda: False):
        end = self.now + seconds
        while not until():
            self._poll(self.a, self.b, self.forward, self.sent)
            self._poll(self.b, self.a, self.backward, self.answers)
            due = min(self.a.deadline, self.b.deadline, self._flying[0][0] if self._flying else end, end)
            self.now = max(self.now, due)
            if self.now >= end:
                break
            while self._flying and self._flying[0][0] <= self.now:
                _, _, agent, plane, frame = heapq.heappop(self._flying)
                agent.receive(frame, plane, self.now)
        return self

    def _poll(self, agent, peer, hook, record):
        for plane, priority, frame in agent.poll(self.now):
            leaves = self.now
            if not priority:
                leaves = max(leaves, self._free_at.get((agent, plane), 0))
                self._free_at[agent, plane] = leaves + 8 * len(frame) / self.fabric.topology.link_rate
            record.append((self.now, frame))
            if (frame := hook(frame)) is not None:
                arrives = leaves + (0.05 if priority else 0.95) * self.rtt + self.extra_delay(frame)
                heapq.heappush(self._flying, (arrives, next(self._order), peer, plane, frame))
        self.events += agent.take_events()

    def logged(self, kind):
        return [event for event in self.events if event.kind == kind]

    def completions(self, kind):
        return [event.data for event in self.logged("completion") if event.data["kind"] == kind]

    def states(self):
        return [path.state for path in self.qp.paths()]

    def data(self, after=0.0):
        return [frame for t, frame in self.sent if t >= after and wire.is_data(frame)]

    def answers_of(self, opcode):
        return [frame for _, frame in self.answers if opcode_of(frame) == opcode]

    def verified(self):
        done = self.logged("flow_done")
        return len(done) == 1 and done[0].data["error"] is None and self.target.holds(done[0].data["bytes"])


class LoneResponder:
    """h3 alone. The test plays the requester, one packet at a time."""

    def __init__(self, **params):
        self.link = TwoHosts(**params)
        self.agent, self.qp = self.link.b, self.link.peer_qp
        self.memory = Buffer(MTU)
        self.region = self.agent.register(self.memory)
        self.now = 0.0

    def frame(self, opcode, headers, psn=0, flags=0, payload=b"", ev=0, dscp=wire.DSCP_TRIMMABLE, qpn=None):
        route = self.link.qp.peer.route(ev)
        return route.frame(dscp, opcode, qpn or self.qp.local.qpn, flags, psn, headers, payload)

    def packet(
        self, psn, flags=0, payload=bytes(MTU), opcode=wire.WRITE_MIDDLE, dmalen=2**30, ev=0, stamp=None
    ):
        """By default, from the middle of a long message."""
        headers = wire.METH.pack(0, 1)
        if stamp is not None:
            headers += bytes(layers.TSETH(tx_timestamp=stamp))
            flags |= wire.HAS_TIMESTAMP
        headers += wire.RETH.pack(self.region.address, self.region.key, dmalen)
        if opcode in (wire.WRITE_LAST_IMM, wire.WRITE_ONLY_IMM):
            headers += wire.WORD.pack(psn)
        return self.frame(opcode, headers, psn, flags, payload, ev)

    def give(self, *frames):
        """Returns the answers as scapy packets, each once though it may go by two paths."""
        answers = {}
        for index, frame in enumerate(frames):
            self.agent.receive(frame, self.qp.peer.paths[ev_of(frame)].plane, self.now)
            for _, _, answer in self.agent.poll(self.now):
                if opcode_of(answer) != wire.ENDPOINT_REQUEST:
                    answers[index, answer[102:-4]] = layers.Ether(answer)
        return list(answers.values())

    def arrive(self, *psns):
        return self.give(*map(self.packet, psns))


class LoneRequester:
    """h1 alone, with a write under way. The test plays the responder, and time stands still."""

    def __init__(self, packets, **params):
        self.link = TwoHosts(**params)
        self.link.forward = lambda frame: None
        self.link.post(bytes(packets * MTU))
        self.link.run(self.link.rtt)
        self.qp, self.requester = self.link.qp, self.link.qp.requester

    def copies(self, psn):
        return list(filter(is_packet(psn), self.link.data()))

    def give(self, opcode, header, flags=0):
        route = self.link.peer_qp.peer.route(0)
        frame = route.frame(wire.DSCP_CONTROL, opcode, self.qp.local.qpn, flags, 0, bytes(header))
        self.link.a.receive(frame, route.plane, self.link.now)

    def sack(self, psn, cack=-1, rcvd_bytes=0, flags=0, **fields):
        """Triggered by the latest copy of `psn`."""
        entropy = wire.entropy_of(ev_of(self.copies(psn)[-1]))
        seth = layers.SETH(
            cack_psn=cack & wire.PSN_MASK, ack_psn_offset=psn - cack, entropy=entropy, **fields
        )
        self.give(wire.SACK, seth / layers.CCState(rcvd_bytes=rcvd_bytes), flags)

    def nack(self, psn, reason, copy=-1):
        frame = self.copies(psn)[copy]
        neth = layers.NETH(reason=reason, nack_psn=psn, entropy=wire.entropy_of(ev_of(frame)))
        self.give(wire.NACK, neth, frame[110] & wire.RETRANSMISSION)

    def wait(self, rtts=0.5):
        self.link.run(rtts * self.link.rtt)
