"""The prompt's commands for looking at packets. Each docstring is its help: usage, then what it does."""

from mrclab.capture.names import Names
from mrclab.cli.commands import UsageError
from mrclab.cli.output import bad, good, say, table
from mrclab.errors import InputError
from mrclab.inputs.units import format_time
from mrclab.runs.lab import Lab


class PacketCommands:
    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self._names = Names(lab.fabric)

    def do_capture(self, a: str, b: str = "", file: str = "") -> None:
        """capture A B [FILE] | capture stop [A B]
        record both directions of a link as a pcap; stop one capture, or all"""
        if a == "stop":
            self._stop(f"{b} {file}".lower().split())
            return
        if not b:
            raise UsageError
        capture = self.lab.capture(a, b, file or None)
        say(f"Capturing {a}-{b} into {capture.path}, until `capture stop`.")

    def _stop(self, ends: list[str]) -> None:
        if len(ends) not in (0, 2):
            raise UsageError
        if ends:
            self.lab.fabric.wire(*ends)
        if not self.stop_captures(ends):
            raise InputError(f"no capture is running{' there' * bool(ends)}. `captures` lists them.")

    def stop_captures(self, ends: list[str]) -> int:
        chosen = [c for c in self.lab.captures if c.running and {*ends} <= {c.link.node, c.link.peer}]
        for capture in chosen:
            capture.stop()
            say(f"Saved {capture.frames:,} frames in {capture.path}. `mrclab decode` reads it.")
        return len(chosen)

    def do_captures(self) -> None:
        """captures
        list the captures, running and stopped"""
        if not self.lab.captures:
            say(f"No captures yet. Try `capture h1 {self.lab.fabric.leaf_of('h1', 1)}`.")
            return
        table(
            ["link", ">frames", "state", "file"],
            [
                [f"{c.link.node}-{c.link.peer}", c.frames, "running" if c.running else "stopped", str(c.path)]
                for c in self.lab.captures
            ],
        )

    def do_decode(self, address: str) -> None:
        """decode ADDRESS
        explain an IPv6 address in this fabric's names"""
        say("\n".join(self._names.explain(address)))

    def do_trace(self, source: str, target: str, ev: str = "0") -> None:
        """trace FROM TO [EV]
        send one probe, and show it on each link that it really crosses"""
        ev = ev.removeprefix("ev=")
        if not (ev.isdecimal() and len(ev) < 10):
            raise InputError(f"an EV is a number, not '{ev}'. `paths {source} {target}` lists them.")
        trace = self.lab.trace(source, target, int(ev))
        how = "" if trace.source_routed else ", which the switches hash (ECMP)"
        say(f"One probe from {source} to {target} with EV {trace.ev}{how}:")
        if trace.hops:
            table(
                [">after", "link", ">hop limit", "destination address", "which reads"],
                [
                    [
                        format_time(hop.time_s),
                        f"{hop.wire.node} -> {hop.wire.peer}",
                        hop.hop_limit,
                        str(hop.address),
                        self._names.address(hop.address.packed),
                    ]
                    for hop in trace.hops
                ],
            )
        say((good if trace.delivered else bad)(trace.outcome))
