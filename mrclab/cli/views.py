"""What the prompt shows of a running lab."""

from collections import defaultdict
from ipaddress import IPv6Address
from itertools import groupby

from rich.text import Text

from mrclab.cli.output import Cell, bad, good, say, table
from mrclab.engines.mininet.names import interface
from mrclab.fabric.graph import Fabric, Wire
from mrclab.fabric.program import CPU_PORT, PORT_COUNTERS, Entry, Match, Prefix, Range, Ternary
from mrclab.inputs.units import format_rate, format_size, format_time
from mrclab.runs.fault import Fault
from mrclab.runs.flow import Connection
from mrclab.runs.lab import Lab

STATE_STYLES = {"good": "green", "skip": "yellow", "bad": "bold red", "denied": "magenta"}
MAX_LINK_ROWS = 200


def show_paths(fabric: Fabric, source: str, target: str, flow: Connection | None) -> None:
    if fabric.is_local(source, target):
        say(
            f"{source} and {target} are in one node, so their traffic takes its link and no path of the fabric."
        )
        return
    statuses = {status.ev: status for status in flow.paths()} if flow else {}
    if source in fabric.agentless or target in fabric.agentless:
        say(f"{source} -> {target}. Paths have a state only in a flow, which takes an agent at each end.")
    elif flow and not flow.done and not statuses:
        say(f"{source} -> {target}. {flow.name} has sent nothing yet: `sleep` a little, and look again.")
    elif not statuses:
        say(
            f"{source} -> {target}. Paths have a state only while traffic runs: try `write {source} {target} 30s &`."
        )
    elif flow:
        say(
            f"{source} -> {target}, as {source} {'saw them at the end of' if flow.done else 'sees them in'} {flow.name}:"
        )
    rows: list[list[Cell]] = []
    for ev, path in enumerate(fabric.paths(source, target)):
        rows.append([ev, " ".join(path.switches), str(IPv6Address(fabric.path_address(path, target)))])
        if status := statuses.get(ev):
            rows[-1] += [
                Text(status.state, STATE_STYLES.get(status.state, "")),
                status.packets,
                status.losses,
            ]
    table([">EV", "path", "address", *(["state", ">sent", ">lost"] if statuses else [])], rows)


def show_flows(lab: Lab) -> None:
    if lab.foreign:
        say("A connection to an agentless host is no flow. `arrived HOST PEER` shows it.")
    if not lab.flows:
        pair = lab.fabric.agent_hosts[:2]
        say(f"No traffic yet. Try `write {' '.join(pair)} 1MiB`." if len(pair) == 2 else "No flows.")
        return
    rows: list[list[Cell]] = []
    for flow in lab.flows.values():
        state: Cell = "running"
        if result := flow.result:
            state = good(result.verdict) if result.is_sound else bad(result.error or "wrong data")
        rows.append(
            [
                flow.name,
                flow.source,
                flow.target,
                format_size(result.bytes if result else flow.placed_bytes),
                state,
            ]
        )
    table(["flow", "from", "to", ">arrived", "state"], rows)


def show_faults(lab: Lab) -> None:
    if not lab.faults:
        say("No faults.")
        return
    rows: list[list[Cell]] = []
    for fault in lab.faults.values():
        seen = fault.measure()
        times = [seen[key] for key in ("avoided_after_s", "reused_after_s")]
        state = bad("active") if fault.state == "active" else fault.state
        hit = "-" if seen["packets_hit"] is None else seen["packets_hit"]
        row: list[Cell] = [fault.name, fault.spec.do, fault.spec.target, state, hit]
        rows.append(row + ["-" if time is None else format_time(time) for time in times])
    table(["fault", "kind", "where", "state", ">packets hit", ">last data in", ">reused after"], rows)


def show_links(lab: Lab, links: list[Wire]) -> None:
    troubles = _troubles(lab)
    faulty = [link for link in links if frozenset((link.node, link.peer)) in troubles]
    shown = links if len(links) <= MAX_LINK_ROWS else faulty[:MAX_LINK_ROWS]
    rows: list[list[Cell]] = []
    for link in shown:
        trouble = troubles.get(frozenset((link.node, link.peer)))
        rows.append(
            [
                f"{link.node}-{link.peer}",
                f"{interface(link.node, link.port)}<->{interface(link.peer, link.peer_port)}",
                format_rate(link.rate_bps),
                bad("; ".join(trouble)) if trouble else good("up"),
            ]
        )
    if rows:
        table(["link", "ports", ">rate", "state"], rows)
    if len(shown) < len(links):
        say(f"{len(faulty):,} of {len(links):,} links have a fault. `links NODE` lists all of one node's.")


def _troubles(lab: Lab) -> dict[frozenset[str], list[str]]:
    """What the faults are doing to each link now, by its ends."""
    troubles = defaultdict(list)
    with lab.engine.lock:
        for fault in lab.faults.values():
            lingers = fault.spec.look_between_outages and fault.state == "active"
            wires = fault.wires if lingers else fault.active_wires()
            for ends in {frozenset((wire.node, wire.peer)) for wire in wires}:
                troubles[ends].append(_trouble(fault))
    return troubles


def _trouble(fault: Fault) -> str:
    spec = fault.spec
    is_whole_link = spec.link is not None and not spec.is_one_way
    return f"[{fault.name}] {spec.state}" if is_whole_link else f"[{fault.name}] {spec.target} {spec.state}"


def _match(name: str, value: Match) -> str:
    if isinstance(value, Prefix):
        return f"{IPv6Address(value.value) if value.value >> 64 else hex(value.value)}/{value.length}"
    if isinstance(value, Ternary):
        return f"{name}={value.value:#x}&{value.mask:#x}"
    if isinstance(value, Range):
        return f"{name}={value.low}..{value.high}"
    return f"{IPv6Address(value << 80)}/48" if name == "sid" else f"{name}={value}"


def _key(entry: Entry) -> str:
    keys = [_match(*key) for key in entry.match.items()]
    return " ".join([*keys, f"priority {entry.priority}"] if entry.priority else keys)


def _action(entry: Entry, peers: dict[int, str]) -> str:
    params = ", ".join(
        f"{name}={'never' if value == 2**64 - 1 else value}" for name, value in entry.params.items()
    )
    peer = f" to {peers[port]}" if (port := entry.params.get("port")) in peers else ""
    return f"{entry.action.rpartition('.')[2]}({params}){peer}"


def _peers(fabric: Fabric, switch: str) -> dict[int, str]:
    return {wire.port: peer for peer, wire in fabric.wires[switch].items()}


def show_tables(lab: Lab, switch: str) -> None:
    entries, peers = lab.tables(switch), _peers(lab.fabric, switch)
    rows: list[list[Cell]] = []
    for name, group in groupby(entries, lambda entry: entry.table.rpartition(".")[2]):
        lines = sorted((_key(entry), _action(entry, peers)) for entry in group)
        rows += [["" if index else name, *line] for index, line in enumerate(lines)]
    table(["table", "match", "action"], rows)


def show_counters(lab: Lab, nodes: list[str]) -> None:
    rows: list[list[Cell]] = []
    own_rows: list[list[Cell]] = []  # of the counters that a user has added, whose indexes may mean anything
    for node in nodes:
        if node in lab.fabric.hosts:
            rows += [[node, "", 0, 0, 0, f"{n:,} {reason}"] for reason, n in lab.host_counters(node).items()]
            continue
        counters, peers = lab.counters(node), {CPU_PORT: "CPU"} | _peers(lab.fabric, node)
        for name in [name for name in counters if name not in PORT_COUNTERS]:
            own_rows += [[node, name, str(index), *count] for index, count in counters.pop(name).items()]
        for name, cells in lab.direct_counters(node).items():
            own_rows += [[node, name, key, *count] for key, count in cells.items()]
        for port in sorted({port for ports in counters.values() for port in ports}):
            seen = {name: ports[port].packets for name, ports in counters.items() if port in ports}
            usual = [seen.pop(name, 0) for name in ("forwarded", "marked", "trimmed")]
            others = ", ".join(f"{n:,} {name.removeprefix('dropped_')}" for name, n in seen.items())
            rows.append([node, f"{port} ({peers.get(port, '?')})", *usual, bad(others)])
    if rows:
        table(["node", "port", ">forwarded", ">marked", ">trimmed", "dropped"], rows)
    if own_rows:
        table(["node", "counter", "index or entry", ">packets", ">bytes"], own_rows)
    if not (rows or own_rows):
        say("Every counter is zero.")
