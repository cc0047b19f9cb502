"""Running a test. As in p4c, each port's packets are compared at the end, in order, with all that it expects."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from mrclab.compiler.folding import COMPARISONS
from mrclab.errors import InputError, MrclabError
from mrclab.fabric.program import Entry
from mrclab.stf.entries import entry
from mrclab.stf.script import Command, number
from mrclab.switch import Switch
from mrclab.switch.entries import to_key, to_row
from mrclab.switch.profiles import Group, Member
from mrclab.switch.replication import Output, Replica
from mrclab.switch.schema import DROP_PORT

PACKET_GAP_US = 1000  # on the switch's clock

Send = Callable[[Command, bytes, int, int], Sequence[Output]]  # its line, frame, port and time


@dataclass
class Verdict:
    sent: int = 0
    received: int = 0
    problems: list[str] = field(default_factory=list)


class _Run:
    def __init__(self, switch: Switch, send: Send) -> None:
        self.switch, self.send = switch, send
        self.verdict = Verdict()
        self.expected: defaultdict[int, list[Command]] = defaultdict(list)
        self.received: defaultdict[int, list[tuple[Command, bytes]]] = defaultdict(list)
        self.labels: dict[str, Entry] = {}
        self.nodes: list[list[Replica]] = []
        self.groups: dict[int, list[Replica]] = {}

    def step(self, command: Command) -> None:
        switch, parts = self.switch, command.parts
        if (port := int(parts.get("port", 0))) >= DROP_PORT:
            raise InputError(f"ports run from 0 to {DROP_PORT - 1}.")
        numbers = [number(word) for word in parts.get("numbers", "").split()]
        match [command.name, *numbers]:
            case ["packet"]:
                self.verdict.sent += 1
                now = self.verdict.sent * PACKET_GAP_US
                for out, _, frame in self.send(command, bytes.fromhex(parts["data"]), port, now):
                    self.received[out].append((command, frame))
                    self.verdict.received += 1
            case ["expect"]:
                self.expected[port].append(command)
            case ["add"]:
                self._add(added := entry(switch.table(parts["table"]).spec, command))
                self.labels[parts["label"]] = added
            case ["setdefault"]:
                switch.set_default(entry(switch.table(parts["table"]).spec, command))
            case ["check_counter"]:
                self._check_counter(command)
            case ["mirroring_add", int(session), int(out)]:
                switch.clone_sessions[session] = [Replica(out)]
            case ["mirroring_add_mc", int(session), int(group)]:
                switch.clone_sessions[session] = self.groups.setdefault(group, [])
            case ["mc_mgrp_create", int(group)]:
                switch.multicast_groups[group] = self.groups.setdefault(group, [])
            case ["mc_node_create", int(replica), *_]:
                self.nodes.append([Replica(out, replica) for out in numbers[1:]])
            case ["mc_node_associate", int(group), int(node)]:
                if group not in switch.multicast_groups or node >= len(self.nodes):
                    raise InputError("create the group and the node first. Nodes count from 0.")
                self.groups[group] += self.nodes[node]

    def _add(self, added: Entry) -> None:
        """Where a table has a selector, the entries with one key are the members of a group."""
        table = self.switch.table(added.table)
        key = to_key(table.spec, added.match, added.priority)
        if not (table.spec.profile and table.spec.profile.has_selector):
            self.switch.insert(added)
        elif key not in table.rows:
            self.switch.insert_group([added])
        else:
            group: Group = table.rows[key][1]
            row = to_row(table.spec, added.action, added.params)
            group.replace([*group.members, Member(len(group.members), row)])

    def _check_counter(self, command: Command) -> None:
        parts, unit = command.parts, command.parts["unit"].lower()
        if labelled := self.labels.get(parts["index"]):
            count = self.switch.direct_counter(labelled)
        else:
            count = self.switch.counter(parts["counter"], number(parts["index"]))
        if not COMPARISONS[parts["test"]](found := getattr(count, unit), number(parts["count"])):
            counter = f"{parts['counter']}({parts['index']})"
            self.verdict.problems.append(
                f"{command.place}: {counter} has {found} {unit}, not {parts['test']} {parts['count']}."
            )

    def compare(self, port: int) -> None:
        if any(not command.parts["data"] for command in self.expected[port]):
            return  # a bare `expect PORT` accepts whatever comes
        for wanted, got in zip_longest(self.expected[port], self.received[port]):
            if got is None:
                self.verdict.problems.append(f"{wanted.place}: no such packet left port {port}.")
            elif wanted is None:
                self.verdict.problems.append(
                    f"{got[0].place}: this packet left port {port}, unexpected: {got[1].hex()}"
                )
            elif difference := _difference(wanted.parts["data"], got[1].hex()):
                self.verdict.problems.append(f"{wanted.place}: on port {port}, {difference}")


def _difference(pattern: str, found: str) -> str | None:
    """Without a closing `$`, the packet may go on past the pattern."""
    digits = pattern.removesuffix("$")
    at = next((at for at, (a, b) in enumerate(zip(digits, found, strict=False)) if a not in ("*", b)), None)
    if at is not None:
        first = max(at - at % 2 - 32, 0)
        lines = f"  expected {digits[first : first + 80]}\n  found    {found[first : first + 80]}"
        return f"byte {at // 2} differs:\n{lines}\n{' ' * (11 + at - first)}^"
    if len(found) < len(digits) or (pattern.endswith("$") and len(found) > len(digits)):
        return f"the packet has {len(found) // 2} bytes, not {(len(digits) + 1) // 2}."
    return None


def run_script(switch: Switch, commands: Sequence[Command], send: Send | None = None) -> Verdict:
    run = _Run(switch, send or (lambda _, frame, port, now: switch.process(frame, port, now)))
    for command in commands:
        try:
            run.step(command)
        except InputError as error:
            raise InputError(f"{command.place}: {error}") from None
        except MrclabError as error:  # one of the program's own assertions
            run.verdict.problems.append(f"{command.place}: {error}")
    for port in sorted({*run.expected, *run.received}):
        run.compare(port)
    return run.verdict
