"""Every path's state over time."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, islice, pairwise

from mrclab.report.content import Axis, Block, Lane, Lanes, Plot, Row, Series, Span, Tone
from mrclab.report.record import Record
from mrclab.report.words import count
from mrclab.results.events import FlowEnded, FlowPlanned, PathChanged
from mrclab.results.result import FlowResult

MAX_LANES = 32
LEGEND: dict[Tone, str] = {"good": "good", "bad": "bad", "denied": "denied", "spare": "spare or unused"}


class PathStates:
    def __init__(self, record: Record) -> None:
        self.record = record
        left_out = {each.flow for each in record.all(FlowPlanned) if record.head.has_no_routes(each)}
        self.flows = {flow.name: flow for flow in record.result.flows if flow.name not in left_out}
        self.changes: defaultdict[tuple[str, int], list[PathChanged]] = defaultdict(list)
        for event in record.all(PathChanged):
            if event.flow in self.flows:
                self.changes[event.flow, event.ev].append(event)
        self._packets = {end.flow: end.packets_per_ev for end in record.all(FlowEnded)}

    def switches(self, flow: FlowResult, ev: int) -> tuple[str, ...]:
        paths = self.record.fabric.paths(flow.source, flow.target)
        return paths[ev].switches if ev < len(paths) else ()

    def number(self, flow: FlowResult) -> int:
        return len(self._packets.get(flow.name) or self.record.fabric.paths(flow.source, flow.target))

    def every(self) -> Iterator[tuple[str, int]]:
        return ((flow.name, ev) for flow in self.flows.values() for ev in range(self.number(flow)))

    def spans(self, name: str, ev: int) -> list[Span]:
        flow, changes = self.flows[name], self.changes.get((name, ev), [])
        # Only changes are logged. A path that began as a spare is known by being called up, or by sending nothing.
        unused = self._packets.get(name, [])[ev : ev + 1] == [0]
        spare = changes[0].reason == "replacement" if changes else unused
        start_s, end_s = flow.start_s, flow.start_s + flow.seconds
        first: Tone = "spare" if spare else "good"
        edges = [(start_s, first), *((max(e.t, start_s), e.state) for e in changes), (end_s, first)]
        return [Span(start, end, state) for (start, state), (end, _) in pairwise(edges) if end > start]

    def lane(self, name: str, ev: int) -> Lane:
        flow = self.flows[name]
        switches = self.switches(flow, ev) or (f"EV {ev}",)
        return Lane(
            f"{flow.source}→{flow.target} by {' '.join(switches[1:-1] or switches)}", self.spans(name, ev)
        )

    def rows(self) -> Iterator[Row]:
        yield ["flow", "ev", "switches", "from (s)", "to (s)", "state"]
        for name, ev in self.every():
            switches = " ".join(self.switches(self.flows[name], ev))
            yield from ([name, ev, switches, *span] for span in self.spans(name, ev))


def path_blocks(states: PathStates) -> list[Block]:
    record = states.record
    if not record.head.evs_name_paths and not states.changes:
        logs, its = ("log", "their") if record.result.transports else ("logs", "its")
        text = f"{record.result.carried_by} {logs} no path states here: the switches choose {its} paths."
        if moves := sum(flow.evictions or 0 for flow in record.result.flows):
            text += f" Senders made {count(moves, 'eviction')}: each took new entropy, for the switches to hash anew."
        return [text]
    if not states.flows:
        return []
    total = sum(map(states.number, states.flows.values()))
    changed = list(states.changes)
    caption = f"All {count(total, 'path')}. " if total > 1 else ""
    if total <= MAX_LANES:
        shown = list(states.every())
    else:
        steady = (path for path in states.every() if path not in states.changes)
        shown = sorted([*changed[:MAX_LANES], *islice(steady, max(MAX_LANES // 2 - len(changed), 0))])
        caption = (
            f"{len(shown)} of {total:,} paths. "
            + (
                f"{len(changed):,} changed state, and the earliest of those are here. "
                if len(changed) > MAX_LANES
                else ""
            )
            + ("The others never changed state. " if len(changed) <= MAX_LANES else "")
            + "The CSV has them all. "
        )
    caption += "A path that rests for a round trip after a mark still counts as good."
    lanes = [states.lane(*path) for path in shown]
    blocks: list[Block] = [
        Lanes("paths", "Each path's state", caption, record.time, lanes, LEGEND, record.shades, states.rows)
    ]
    if len(changed) > MAX_LANES:
        blocks.append(_out_of_service(states))
    return blocks


def _out_of_service(states: PathStates) -> Plot:
    spans = [
        span for path in states.changes for span in states.spans(*path) if span.tone in ("bad", "denied")
    ]
    edges = sorted([(0.0, 0), *((s.start, 1) for s in spans), *((s.end, -1) for s in spans)])
    series = Series("bad or denied", [t for t, _ in edges], list(accumulate(step for _, step in edges)))
    record = states.record
    title, caption = "Paths out of service", "Over all flows."
    return Plot("paths-out", title, caption, record.time, Axis("paths"), [series], "steps", record.shades)
