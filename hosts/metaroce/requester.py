"""The sending side of a connection: it spreads packets over flows, and repairs and moves each flow."""

from functools import partial

from mrclab.hosts.metaroce import packets
from mrclab.hosts.metaroce.messages import Messages
from mrclab.hosts.metaroce.packets import Ack, Framer, unwrap
from mrclab.hosts.metaroce.ports import Lane, Planes, Ports
from mrclab.hosts.metaroce.sequence import MetaRoceFlow, Sent
from mrclab.hosts.metaroce.settings import Tuning
from mrclab.hosts.metaroce.window import MAX_FLOW_WINDOW, Window
from mrclab.hosts.rivals import out_of_step
from mrclab.hosts.transport import QueuePair
from mrclab.hosts.wire import Malformed
from mrclab.inputs.units import format_time
from mrclab.results.events import TimedOut

LINEAR_TIMEOUTS = 8
MAX_BACKOFF = 4
NAK_CAUSES = {
    packets.NAK_INVALID_REQUEST: "the request was invalid",
    packets.NAK_ACCESS: "the key is wrong, or the address is outside the registered memory",
    packets.NAK_OPERATION: "no receive was posted for the immediate value",
}


class Requester:
    def __init__(self, qp: QueuePair, framer: Framer, ports: Ports, tuning: Tuning) -> None:
        self.qp = qp
        self.nic = qp.nic
        self.framer = framer
        self.ports = ports
        self.tuning = tuning
        self.messages = Messages(qp)
        self.planes = Planes(ports, tuning, self._take_turn)
        self.window = Window(tuning, tuning.rtt_s, self._spare_flow)
        self.flows: dict[int, MetaRoceFlow] = {}  # each is made when first needed
        self.stopped = False
        self._starved = True  # it has run out of data, so its lanes may have left the ports' queues
        self._busy_from = 0.0
        self._heard_at = 0.0
        self._turn = 0

    # Sending

    def start(self, now: float) -> None:
        if not self.ports.mask:
            self._watch_dark_ports(now)
        if self._starved and self.messages.ready():
            self._starved = False
            self._busy_from = now
            self._turn += 1  # so that short messages do not all take one plane
            for step in range(self.tuning.planes):
                lane = self.planes.lanes[self.planes.home_of(self._turn + step)]
                self.ports.by_plane[lane.plane].offer(lane)

    def _offer(self, flow: MetaRoceFlow) -> None:
        if not flow.queued and flow.has_room():
            flow.queued = True
            lane = self.planes.lanes[flow.plane]
            lane.flows.append(flow)
            if not self._starved:
                self.ports.by_plane[flow.plane].offer(lane)

    def _take_turn(self, lane: Lane, now: float) -> bool:
        if self.stopped or not self.messages.ready():
            self._starved = True
            return False
        flow = self._next_flow(lane)
        if flow is None:
            return False
        if sent := self.messages.cut(now):
            self.qp.stats.retransmits += sent.stamp > 0  # it has been out before, on a refused flow
            flow.next_fsn += 1
            self._transmit(flow, flow.next_fsn - 1, sent, 0, now)
        else:
            self.messages.deliver(self.messages.delivered_msn, now)
        self._offer(flow)
        if lane.flows or self.window.fast_start:
            self.ports.by_plane[lane.plane].offer(lane)
        if not self.messages.ready():
            self._starved = True
        return True

    def _next_flow(self, lane: Lane) -> MetaRoceFlow | None:
        while lane.flows:
            flow = lane.flows.pop(0)
            flow.queued = False
            if flow.has_room():
                return flow
        if self.window.fast_start and self.window.packets < self.window.limit:
            return self._start_fast(lane.plane)
        return None

    def _start_fast(self, plane: int) -> MetaRoceFlow | None:
        """One more packet of window on this plane: a burst for each flow in turn, then for the smallest."""
        ids = self.planes.flow_ids(plane, self.window.max_flows) if self.planes.is_up(plane) else ()
        if not ids and self.window.packets:
            return None
        best = None
        for flow_id in ids or (0,):
            flow = self.flows.get(flow_id) or self._activate(flow_id)
            if best is None or flow.window < best.window:
                best = flow
            if flow.window < self.tuning.flow_window:
                break
        if best is None or best.window >= MAX_FLOW_WINDOW or best.next_fsn - best.una >= MAX_FLOW_WINDOW:
            return None
        self.window.grow(best)
        return best

    def _spare_flow(self) -> MetaRoceFlow | None:
        for flow_id in range(self.window.max_flows):
            flow = self.flows.get(flow_id)
            if flow is None or not (flow.window or flow.flying):
                return self._activate(flow_id)
        return None

    def _activate(self, flow_id: int) -> MetaRoceFlow:
        """A flow that congestion squeezed out comes back with new entropy, so probably by another path."""
        if flow_id not in self.flows:
            self.flows[flow_id] = MetaRoceFlow(
                flow_id, self.planes.home_of(flow_id), self.tuning.settings.first_fsn
            )
        flow = self.flows[flow_id]
        works = self.planes.is_up(flow.home) and not self.planes.lanes[flow.home].shun_s
        self._steer(flow, flow.home if works else self.planes.other_than(flow.home))
        return flow

    def _steer(self, flow: MetaRoceFlow, plane: int) -> None:
        if flow.queued:
            flow.queued = False
            self.planes.lanes[flow.plane].flows.remove(flow)
        flow.plane = plane
        flow.entropy = self.ports.new_entropy()
        self._offer(flow)

    def _transmit(self, flow: MetaRoceFlow, fsn: int, sent: Sent, flags: int, now: float) -> None:
        tuning, qp = self.tuning, self.qp
        sent.stamp = flow.stamp = max(int(now / tuning.tick_s), flow.stamp + 1)
        flow.flying[fsn] = sent
        flow.sent_at = now
        flow.packets += 1
        qp.stats.packets += 1
        hint = 0  # tells the receiver that we no longer need a share
        if qp.send_queue.unsent:
            rate_bps = min(self.window.packets * tuning.packet_bits / self.window.rtt_s, tuning.rate_bps)
            hint = int(rate_bps / tuning.rate_unit_bps) or 1
        # A flow's turn is one packet, so each ends a batch and asks for an ACK.
        headers, rest = self.messages.encode(sent, flow.id, fsn, flow.una, flags | packets.ACK_REQUEST, hint)
        self.nic.send(flow.plane, self.framer.frame(flow.plane, flow.entropy, headers, rest), now)
        if not flow.timer_set:
            flow.timer_set = True
            self.nic.call_at(now + tuning.min_rto_s, partial(self._on_timer, flow))
        if not qp.sampling:
            qp.start_sampling(now)

    def _resend(self, flow: MetaRoceFlow, fsns: list[int], flags: int, now: float) -> None:
        """A lost packet keeps its flow, its FSN and its place in the window."""
        flow.losses += len(fsns)
        self.qp.stats.losses += len(fsns)
        self.qp.stats.retransmits += len(fsns)
        for fsn in fsns:
            self._transmit(flow, fsn, flow.flying.pop(fsn), flags | packets.RETRANSMISSION, now)

    # ACKs

    def on_ack(self, ack: Ack, vector: bytes, plane: int, now: float) -> None:
        if ack.status == packets.NAK_UNSUPPORTED_FLOW:
            self._leave_flow(ack.flow, ack.rate_hint, now)
            return
        flow, messages, tuning, window = self.flows.get(ack.flow), self.messages, self.tuning, self.window
        msn = unwrap(ack.delivered_msn, messages.delivered_msn)
        if flow is None or msn > messages.last_msn:
            raise Malformed("bad_ack")
        if ack.status > packets.OUT_OF_ORDER:
            messages.deliver(msn - 1, now)
            cause = NAK_CAUSES.get(ack.status, f"NAK {ack.status:#04x}")
            self.qp.fail(f"{self.qp.remote.host} refused the write: {cause}", now, ack.status)
            return
        cumulative_fsn, max_fsn = unwrap(ack.cumulative_fsn, flow.una), unwrap(ack.max_fsn, flow.una)
        if not cumulative_fsn <= max_fsn < flow.next_fsn:
            raise Malformed("bad_ack")
        if max_fsn < flow.una:
            return  # old news

        stamp = flow.stamp - (flow.stamp - ack.stamp & packets.STAMP_MASK)
        rtt_s = max(now - stamp * tuning.tick_s, tuning.tick_s)
        flow.measure(rtt_s)
        flow.timeouts, flow.backoff = 0, 1.0
        lane = self.planes.lanes[plane]
        lane.heard_at = self._heard_at = now
        lane.shun_s = 0.0

        was_full = len(flow.flying) >= flow.window
        acked = flow.acknowledge(cumulative_fsn, packets.unpack_bits(vector) if ack.status else 0)
        marks = ack.marks & 0x0F
        self.qp.stats.marks += marks
        if window.fast_start and not self._starved and now - rtt_s + tuning.tick_s >= self._busy_from:
            window.fast_start = False  # it has now sent for a whole round trip
        if gainer := window.on_ack(flow, acked, marks, was_full, rtt_s):
            self._offer(gainer)
        hinted_bps = ack.rate_hint * tuning.rate_unit_bps or tuning.rate_bps
        window.set_limit(min(hinted_bps, self.ports.rate_bps))
        if lost := flow.overtaken(stamp):
            window.on_congestion(flow, len(lost), tuning.settings.lambda_)
            self._resend(flow, lost, 0, now)

        if ack.ports != self.planes.peer_mask and self.planes.on_peer_ports(ack.ports, now):
            self.ports_changed(now)
        if flow.plane != flow.home and self.planes.admit(flow.home, now):
            self.qp.stats.restorations += 1
            self._steer(flow, flow.home)
        self._offer(flow)
        if msn > messages.delivered_msn:
            messages.deliver(msn, now)
            self.start(now)

    # Failures

    def _leave_flow(self, flow_id: int, supported: int, now: float) -> None:
        """The peer has fewer flows than we do, so this one's packets go again on lower ones (8.5.6)."""
        if flow_id == 0 or flow_id not in self.flows:
            return  # no flow is lower, or we have left it already
        flow, window = self.flows.pop(flow_id), self.window
        window.max_flows = min(window.max_flows, flow_id, supported or flow_id)
        heir_id = flow_id % window.max_flows
        heir = self.flows.get(heir_id) or self._activate(heir_id)
        window.hand_over(flow, heir)
        self.messages.returned.extend(flow.flying.values())
        flow.flying.clear()
        self._offer(heir)
        self.start(now)

    def _on_timer(self, flow: MetaRoceFlow, now: float) -> None:
        if self.stopped or not flow.flying:
            flow.timer_set = False
            return
        rto_s = max(flow.rto_s(self.window.rtt_s), self.tuning.min_rto_s)
        wait_s = rto_s * flow.backoff
        if now >= flow.sent_at + wait_s:
            self._time_out(flow, rto_s, now)
        # A fresh RTT sample can bring the deadline forward, so look again no later than the least RTO.
        due = min(flow.sent_at + wait_s, now + self.tuning.min_rto_s)
        self.nic.call_at(due, partial(self._on_timer, flow))

    def _backoff(self, flow: MetaRoceFlow) -> float:
        if flow.timeouts < LINEAR_TIMEOUTS:
            return 1.0
        steady = min(flow.timeouts - LINEAR_TIMEOUTS + 2, MAX_BACKOFF)
        return (steady << flow.last_tries) * out_of_step(self.nic)

    def _time_out(self, flow: MetaRoceFlow, rto_s: float, now: float) -> None:
        qp, planes, steady = self.qp, self.planes, self.tuning.steady_timeouts
        flow.timeouts += 1
        qp.stats.timeouts += 1
        self.nic.record(
            TimedOut(now, self.nic.name, qp.flow, extra={"flow_id": flow.id, "plane": flow.plane})
        )
        seems_dead = flow.timeouts >= steady and now - self._heard_at >= steady * rto_s
        flow.last_tries = flow.last_tries + 1 if seems_dead else 0
        if flow.last_tries > self.tuning.last_timeouts:
            silence = format_time(now - max(self._heard_at, self._busy_from))
            qp.fail(f"no path to {qp.remote.host} is left: nothing got through for {silence}", now)
            return
        flow.backoff = self._backoff(flow)
        # New entropy first; another plane only if that does not help.
        plane, lane = flow.plane, planes.lanes[flow.plane]
        if flow.timeouts > 1 or lane.shun_s:
            if now - lane.heard_at >= 2 * rto_s:
                planes.shun(plane, now)
            if flow.timeouts % 2 == 0 or (lane.shun_s and flow.timeouts == 1):
                plane = planes.other_than(plane)
        qp.stats.evictions += 1
        if flow.timeouts == 1:
            self.window.on_congestion(flow, 1, self.tuning.settings.lambda_)
        self._steer(flow, plane)
        # One packet is enough: its ACK shows which others are missing.
        self._resend(flow, [min(flow.flying)], packets.BY_TIMEOUT, now)

    def ports_changed(self, now: float) -> None:
        """Move every flow off the planes that are known to be down, at either end."""
        for flow in self.flows.values():
            if (
                not self.planes.is_up(flow.plane)
                and (plane := self.planes.other_than(flow.plane)) != flow.plane
            ):
                self.qp.stats.evictions += 1
                self._steer(flow, plane)
                self._resend(flow, list(flow.flying), 0, now)
        self._starved = True
        self.start(now)

    def _watch_dark_ports(self, now: float) -> None:
        """With no port lit nothing is sent, so no flow's timer may be running."""
        heard_at = self._heard_at

        def give_up(now: float) -> None:
            if not (self.stopped or self.ports.mask) and self._heard_at == heard_at and self.messages.ready():
                self.qp.fail(f"no path to {self.qp.remote.host} is left: all of our ports are down", now)

        patience_s = self.tuning.steady_timeouts * MAX_BACKOFF * self.tuning.min_rto_s
        self.nic.call_at(now + patience_s, give_up)
